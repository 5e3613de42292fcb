import os

# PyTorch's threads spin while they wait for each other, which takes minutes on a busy machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")
