import pytest

from reflexion.testing.conformance import StoreConformance


class TestInMemory(StoreConformance):
    @pytest.fixture
    def location(self):
        return ":memory:"


class TestSQLite(StoreConformance):
    @pytest.fixture
    def location(self):
        return "store.db"


class TestEncryptedSQLite(TestSQLite):
    @pytest.fixture
    def location(self, monkeypatch):
        monkeypatch.setenv("REFLEXION_KEY", "a passphrase")
        return "store.db"


class TestPostgres(StoreConformance):
    @pytest.fixture
    def location(self, new_database):
        return new_database()
