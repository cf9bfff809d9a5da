"""resnet.py fork|spawn: trains on random pictures, which two workers make."""

import sys

import torch
import torchvision
from common import print_digest


def main():
    torch.manual_seed(0)
    pictures = torchvision.datasets.FakeData(24, (3, 32, 32), 10, torchvision.transforms.ToTensor())
    loader = torch.utils.data.DataLoader(
        pictures, 4, num_workers=2, multiprocessing_context=sys.argv[1]
    )
    model = torchvision.models.resnet18(num_classes=10)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for batch, labels in loader:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(batch), labels).backward()
        optimizer.step()
    print_digest(model)


if __name__ == "__main__":
    main()
