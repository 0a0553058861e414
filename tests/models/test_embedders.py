import zlib

import psycopg
import pytest
from support import Response, refusal

from reflexion.memory import Lessons, embedders


def vectors(*rows):
    data = [{"object": "embedding", "index": index, "embedding": row} for index, row in enumerate(rows)]
    return Response(body={"object": "list", "model": "e", "data": data})


def lengths(request):
    return vectors(*([len(text), 1.0] for text in request["input"]))


def test_many_texts_are_sent_within_the_providers_limits(server):
    def within_limits(request):
        return lengths(request) if len(request["input"]) <= 100 and all(request["input"]) else refusal(400, "no")

    server.script = [within_limits]
    made = embedders.Hosted("e", base_url=server.url)(["x" * length for length in range(250)])
    assert [row[0] for row in made] == [1, *range(1, 250)]


def test_a_text_is_cut_until_the_model_takes_it(server):
    too_long = refusal(400, "the input length exceeds the context length")
    server.script = [lambda request: too_long if len(request["input"][0]) > 1500 else lengths(request)]
    assert [row[0] for row in embedders.Hosted("e", base_url=server.url)(["x" * 9000, "short"])] == [1000, 5]


@pytest.mark.parametrize(
    "response", [vectors([1.0], [1.0], [1.0]), vectors([1.0], [1.0, 2.0]), vectors([None], [None])]
)
def test_keywords_stand_in_for_an_embedder_that_gives_nonsense(server, caplog, response):
    server.script = [response]
    lessons = Lessons(":memory:", embedder=embedders.Hosted("e", base_url=server.url))
    lessons.add("Round prices", task="An invoice")
    assert (len(lessons.search("prices")), "keywords alone" in caplog.text) == (1, True)


def test_a_hosted_embedder_finds_its_threshold_in_one_request(server):
    def alike(request):  # texts with different first words have a cosine of 0.7
        firsts = [zlib.crc32(text.split()[0].encode()) % 512 for text in request["input"]]
        return vectors(*([0.7**0.5, *(0.3**0.5 * (place == first) for place in range(512))] for first in firsts))

    server.script = [alike]
    embedder = embedders.Hosted("e", base_url=server.url)
    lessons = Lessons(":memory:", embedder=embedder)
    lessons.add("Round prices")
    assert (lessons.search("Compose a haiku"), len(lessons.search("Round up"))) == ([], 1)
    assert [len(request["input"]) for request in server.requests] == [1, 32, 1, 1]


SHORT_OF_SHARED_MEMORY = """
    CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
        IF current_setting('max_parallel_maintenance_workers') <> '0' THEN RAISE disk_full; END IF;
    END $$;
    CREATE EVENT TRIGGER refuse ON ddl_command_start WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION refuse()"""


def test_the_vector_index_is_built_on_a_server_that_is_short_of_shared_memory(new_database):
    lessons = Lessons(address := new_database(), embedder=lambda texts: [[1.0, 0.0]] * len(texts))
    with psycopg.connect(address, autocommit=True) as database:
        database.execute(SHORT_OF_SHARED_MEMORY)
        lessons.add("Round prices")
        assert database.execute("SELECT count(*) FROM pg_indexes WHERE indexdef LIKE '%hnsw%'").fetchone() == (1,)
