"""CI has no GPU, so tests put this in place of gpus.read_nvml."""

from conda_xla_env.environment.gpus import Driver, Gpu

GIB = 2**30


def driver_with(*capabilities, cuda=(12, 8), free=80 * GIB):
    cards = [Gpu(f"GPU-{i}", f"Card {c}", c, 80 * GIB, free) for i, c in enumerate(capabilities)]
    return Driver("570.1", cuda, cards)
