"""Two small projects, and bugs to seed into them. `library` is for tuning, and `shop` for the report.

Each bug is a file, the right text, and the wrong text that replaces it. `hidden` holds further asserts, which the model
never sees and by which a fix is graded.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Project:
    files: dict[str, str]
    bugs: dict[str, tuple[str, str, str]]
    hidden: str


LIBRARY = Project(
    {
        "library/__init__.py": "",
        "library/loans.py": '''"""Loans and fines."""


def days_late(due_day, returned_day):
    """The days after the due day; 0 for a book that came back in time."""
    return max(returned_day - due_day, 0)


def fine(due_day, returned_day):
    """20 cents for each late day, and at most 500."""
    return min(20 * days_late(due_day, returned_day), 500)


def may_borrow(loans, limit):
    """Whether the reader is still under the limit."""
    return len(loans) < limit
''',
        "library/catalogue.py": '''"""Finding books."""


def by_author(books, author):
    """The titles by this author, whatever the letter case."""
    return [book["title"] for book in books if book["author"].lower() == author.lower()]


def newest(books):
    """The title of the book with the latest year."""
    return max(books, key=lambda book: book["year"])["title"]


def count_pages(books):
    """The pages of all the books together."""
    total = 0
    for book in books:
        total += book["pages"]
    return total
''',
        "tests/test_library.py": """from library.catalogue import by_author, count_pages, newest
from library.loans import fine, may_borrow

BOOKS = [
    {"title": "Emma", "author": "Austen", "year": 1815, "pages": 400},
    {"title": "Dracula", "author": "Stoker", "year": 1897, "pages": 350},
]


def test_fine():
    assert fine(10, 13) == 60
    assert fine(10, 8) == 0
    assert fine(10, 99) == 500


def test_may_borrow():
    assert may_borrow(["a"], 2)
    assert not may_borrow(["a", "b"], 2)


def test_by_author():
    assert by_author(BOOKS, "AUSTEN") == ["Emma"]


def test_newest():
    assert newest(BOOKS) == "Dracula"


def test_count_pages():
    assert count_pages(BOOKS) == 750
""",
    },
    {
        "swapped operands": ("library/loans.py", "returned_day - due_day", "due_day - returned_day"),
        "off by one": ("library/loans.py", "< limit", "<= limit"),
        "missing call": ("library/catalogue.py", "== author.lower()", "== author"),
        "wrong function": ("library/catalogue.py", "max(books", "min(books"),
        "lost sum": ("library/catalogue.py", "total += ", "total = "),
        "wrong name": ("library/catalogue.py", "    return total", "    return totals"),
    },
    """
from library.catalogue import *
from library.loans import *
books = [dict(title=t, author=a, year=y, pages=y) for t, a, y in [("A", "Li", 2), ("B", "Wu", 9), ("C", "LI", 4)]]
assert (days_late(3, 5), days_late(5, 3), fine(0, 4), fine(0, 30)) == (2, 0, 80, 500)
assert may_borrow([], 1) and not may_borrow([1, 2, 3], 3) and not may_borrow([1, 2], 1)
assert (by_author(books, "li"), newest(books), count_pages(books)) == (["A", "C"], "B", 15)
""",
)

SHOP = Project(
    {
        "shop/__init__.py": "",
        "shop/cart.py": '''"""What an order costs, in cents."""


def subtotal(items):
    """The sum of each item's price times its quantity."""
    return sum(item["price"] * item["quantity"] for item in items)


def discounted(amount, percent):
    """The amount less a percentage, rounded to a whole cent."""
    return round(amount * (100 - percent) / 100)


def shipping(amount):
    """490 cents, and free from 5000 cents on."""
    if amount >= 5000:
        return 0
    return 490


def total(items, percent=0):
    """The discounted subtotal, plus shipping."""
    amount = discounted(subtotal(items), percent)
    return amount + shipping(amount)
''',
        "shop/stock.py": '''"""What is on the shelves."""


class Stock:
    def __init__(self):
        self.counts = {}

    def add(self, name, count):
        """Put more of a product on the shelf."""
        self.counts[name] = self.counts.get(name, 0) + count

    def take(self, name, count):
        """Take some away. Raises ValueError if there are too few."""
        if self.counts.get(name, 0) < count:
            raise ValueError("too few")
        self.counts[name] -= count

    def low(self, limit):
        """The names of the products with fewer than limit left, in alphabetical order."""
        return sorted(name for name, count in self.counts.items() if count < limit)
''',
        "shop/text.py": '''"""Text for labels and pages."""


def price_tag(cents):
    """Dollars with two decimals, as in $3.50."""
    return f"${cents / 100:.2f}"


def slug(name):
    """The words of the name in lower case, joined by hyphens."""
    return "-".join(name.lower().split())


def page(products, number, size):
    """The products on a page. The first page has the number 1."""
    start = (number - 1) * size
    return products[start : start + size]
''',
        "tests/test_cart.py": """from shop.cart import shipping, subtotal, total

ITEMS = [{"price": 500, "quantity": 2}, {"price": 1000, "quantity": 1}]


def test_subtotal():
    assert subtotal(ITEMS) == 2000


def test_shipping():
    assert shipping(4999) == 490
    assert shipping(5000) == 0


def test_total_with_a_discount():
    assert total(ITEMS, 10) == 2290
""",
        "tests/test_stock.py": """import pytest

from shop.stock import Stock


def test_adding_twice():
    stock = Stock()
    stock.add("tea", 2)
    stock.add("tea", 3)
    assert stock.counts["tea"] == 5


def test_taking():
    stock = Stock()
    stock.add("tea", 5)
    stock.take("tea", 2)
    assert stock.counts["tea"] == 3
    with pytest.raises(ValueError):
        stock.take("tea", 4)


def test_low():
    stock = Stock()
    for name, count in [("tea", 1), ("rice", 9), ("jam", 2)]:
        stock.add(name, count)
    assert stock.low(3) == ["jam", "tea"]
""",
        "tests/test_text.py": """from shop.text import page, price_tag, slug


def test_price_tag():
    assert price_tag(350) == "$3.50"


def test_slug():
    assert slug("Green  Tea") == "green-tea"


def test_page():
    assert page(["a", "b", "c"], 1, 2) == ["a", "b"]
    assert page(["a", "b", "c"], 2, 2) == ["c"]
""",
    },
    {
        "wrong operator": ("shop/cart.py", '["price"] * item', '["price"] + item'),
        "wrong sign, one call away": ("shop/cart.py", "100 - percent", "100 + percent"),
        "boundary": ("shop/cart.py", ">= 5000", "> 5000"),
        "missing return": ("shop/cart.py", "return amount + shipping", "amount + shipping"),
        "overwrites": ("shop/stock.py", "self.counts.get(name, 0) + count", "count"),
        "wrong attribute": ("shop/stock.py", "self.counts[name] -=", "self.count[name] -="),
        "not sorted": ("shop/stock.py", "sorted(name", "list(name"),
        "wrong format": ("shop/text.py", ":.2f", ":.1f"),
        "missing call": ("shop/text.py", "name.lower().split()", "name.split()"),
        "off by one": ("shop/text.py", "(number - 1) * size", "number * size"),
    },
    """
from shop.cart import *
from shop.stock import Stock
from shop.text import *
items = [{"price": 3000, "quantity": 3}]
assert (subtotal(items), discounted(999, 50), total(items), total(items, 50)) == (9000, 500, 9000, 4990)
assert (shipping(1), shipping(5000), shipping(7000)) == (490, 0, 0)
stock = Stock()
for name, count in [("z", 1), ("a", 2), ("m", 4), ("a", 1)]:
    stock.add(name, count)
stock.take("m", 4)
assert stock.counts == {"z": 1, "a": 3, "m": 0} and stock.low(4) == ["a", "m", "z"] and stock.low(1) == ["m"]
assert (price_tag(1205), slug("A Big  Pot"), page(list(range(9)), 3, 3)) == ("$12.05", "a-big-pot", [6, 7, 8])
""",
)
