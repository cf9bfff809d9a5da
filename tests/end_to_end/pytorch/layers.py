"""Many sorts of operator and input, in a few steps."""

import torch
from common import print_digest


class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, values):
        return values * 2

    @staticmethod
    def backward(context, gradient):
        return gradient * 2


def main():
    torch.manual_seed(0)
    model = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    for length in (3, 5, 7):
        with torch.profiler.record_function("model"), torch.autocast("cpu"):
            hidden = Double.apply(model(torch.randn(2, length, 16)))
        picked = hidden[torch.tensor([0, 1]), torch.tensor([1, 2])]
        torch.stack([picked] * 40).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.eye(3).to_sparse().mul(2)
    torch.empty(5, 2, device="meta").t()
    print_digest(model)


if __name__ == "__main__":
    main()
