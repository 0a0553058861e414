"""Recall and insert time, and memory, at 1,000, 10,000 and 100,000 lessons; and pgvector's recall under a filter.

Usage: python benchmarks/scale.py [--sizes N ...] [--postgres ADDRESS_OF_AN_EMPTY_DATABASE]

Texts are drawn from 20,000 made-up words with Zipf's law. An embedder that sums fixed random vectors of the words, 384
wide, stands in for a model, so that embedding takes next to no time. Each store is searched in a new process.
"""

import argparse
import multiprocessing
import re
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from reflexion import Result, Task
from reflexion.memory import Lessons, lesson_rows, vectors
from reflexion.store import Store

WORDS = np.random.default_rng(0).standard_normal((20_000, 384), dtype=np.float32)
ZIPF = np.cumsum(1 / np.arange(20, 20 + len(WORDS)))


def text(seed, length):
    draws = np.random.default_rng(seed).random(length) * ZIPF[-1]
    return " ".join(f"w{word}" for word in np.searchsorted(ZIPF, draws))


def word_sums(texts):
    return [WORDS[[int(number) for number in re.findall(r"\d+", text) or "0"]].sum(axis=0) for text in texts]


def record(number):
    return {"text": text([0, number], 10), "task": text([1, number], 20), "tags": [f"t{number % 100}"]}


def like(number):
    """A task that shares 14 of its 20 words with a stored one."""
    return " ".join([*text([1, number], 20).split()[:14], text([2, number], 6)])


def median_ms(function, arguments):
    times = []
    for argument in arguments:
        start = time.perf_counter()
        function(argument)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def resident_kb():
    return int(re.search(r"VmRSS:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def measure(location, size, embedder):
    lessons, before = Lessons(location, embedder=embedder), resident_kb()
    tasks = [like(number) for number in range(0, size, size // 100)]
    first = median_ms(lessons.search, tasks[:1])
    search = median_ms(lessons.search, tasks)
    recall = median_ms(lambda task: lessons.recall(Result(f"{time.time_ns():x}", Task(task))), tasks)
    megabytes = (resident_kb() - before) / 1024
    insert = median_ms(lambda n: lessons.add(text([3, size, n], 10), text([4, n], 20)), range(20))
    return first, search, recall, insert, megabytes


def recall_under_filter(address, size):
    """The share of the true ten nearest that pgvector finds, among the 1% of lessons with one tag."""
    store = Store(address)
    allowed = [lesson for lesson in Lessons(store, embedder=None).list() if "t7" in lesson.tags]
    parts = [(lesson.id, n, part) for lesson in allowed for n, part in enumerate(vectors.parts_of(lesson))]
    matrix, ids, hits = vectors.embed(word_sums, [part[2] for part in parts]), [one.id for one in allowed], []
    for query in vectors.embed(word_sums, [like(number) for number in range(0, size, size // 50)]):
        with lesson_rows.reading(store) as rows:
            found = vectors.nearest_in_postgres(rows, query, [""], ids, exclude=False, limit=10)
        truth = {parts[index][:2] for index in np.argsort(-matrix @ query)[:10]}
        hits.append(len(truth & {one[:2] for one in found}) / 10)
    return statistics.mean(hits)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--postgres")
    options = parser.parse_args()
    print("| Store | Lessons | First search, ms | Search, ms | Recall, ms | Insert, ms | Index, MB | 1% filter |")
    with tempfile.TemporaryDirectory() as folder:
        location, done = options.postgres or f"{folder}/lessons.db", 0
        for size in options.sizes:
            Lessons(location, embedder=None).import_(map(record, range(done, size)))
            Lessons(location, embedder=word_sums).reindex()
            done, arms = (
                size,
                {"PostgreSQL": word_sums} if options.postgres else {"SQLite": word_sums, "keywords": None},
            )
            for name, embedder in arms.items():
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    figures = pool.submit(measure, location, size, embedder).result()
                filtered = f"{recall_under_filter(location, size):.1%}" if options.postgres else ""
                print(f"| {name} | {size:,} | {' | '.join(f'{x:,.1f}' for x in figures)} | {filtered} |", flush=True)


if __name__ == "__main__":
    main()
