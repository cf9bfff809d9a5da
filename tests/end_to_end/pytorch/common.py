import hashlib
import sys


def print_digest(model):
    weights = b"".join(weight.detach().numpy().tobytes() for weight in model.parameters())
    sys.stdout.write(f"weights {hashlib.sha256(weights).hexdigest()}\n")
