"""Worker processes fill one learner's batch, each its own row, with no pickling of arrays."""

import multiprocessing

import numpy as np

import crossbuf

WORKERS, SAMPLES, STEPS = 3, 64, 20
TRUE_WEIGHTS = np.array([2.0, -1.0, 0.5])
SAMPLE = np.dtype([("inputs", "float32", (3,)), ("target", "float32")])


def work(row, handle, barrier):
    random = np.random.default_rng(row)
    # With home="cuda" here and below, the workers' tensors reach the batch without leaving the GPU.
    with handle, crossbuf.from_handle(handle, home="cpu") as batch:
        for _ in range(STEPS):
            # This goes on while the learner uses the last batch.
            inputs = random.normal(size=(SAMPLES, 3))
            barrier.wait()  # The batch is free.
            batch.write(inputs, region=row, field="inputs")
            batch.write(inputs @ TRUE_WEIGHTS, region=row, field="target")
            barrier.wait()  # The batch is full.


def main():
    # No driver survives a fork.
    spawn = multiprocessing.get_context("spawn")
    barrier, weights = spawn.Barrier(WORKERS + 1, timeout=60), np.zeros(3)
    with crossbuf.buffer((WORKERS, SAMPLES), SAMPLE, home="cpu", exportable=True) as batch:
        with batch.export() as handle:
            workers = [spawn.Process(target=work, args=(row, handle, barrier)) for row in range(WORKERS)]
            for worker in workers:
                worker.start()
        for _ in range(STEPS):
            barrier.wait()
            barrier.wait()
            with batch.access("cpu", "read") as samples:
                errors = samples["inputs"] @ weights - samples["target"]
                weights -= 0.5 * (errors[..., None] * samples["inputs"]).mean(axis=(0, 1))
    for worker in workers:
        worker.join()
    print("learnt", weights.round(2))


if __name__ == "__main__":
    main()
