import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflexion.redact import Redactor

redact = Redactor()
BODY = "a1B2c3D4" * 5
SECRETS = [
    *(
        (prefix + BODY, "[key]")
        for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "ghp_", "hf_", "gsk_", "AIza", "xoxb-")
    ),
    ("AKIA" + "ABCD1234" * 2, "[key]"),
    (f"eyJ{BODY}.{BODY}.{BODY}", "[token]"),
    (f"Bearer {BODY}", "Bearer [credential]"),
    (f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n-----END RSA PRIVATE KEY-----", "[private key]"),
    ("postgresql://app:hunter2@db/x", "postgresql://app:[password]@db/x"),
    ('password = "hunter2hunter"', 'password = "[secret]"'),
    (f"MY_API_KEY={BODY}", "MY_API_KEY=[secret]"),
    *((f"password: {word}", "password: [secret]") for word in ("hunter", "hunter2", "Tr0ub4dor&3xyz")),
    *((f"{name}={word}", f"{name}=[secret]") for name, word in (("password", "correcthorse"), ("Pwd", "Swordfish99"))),
    *((f"{name}=Sw0rd$fish99", f"{name}=[secret]") for name in ("DB_PASSWORD", "REFLEXION_KEY", "MYSQL_PWD")),
    ('"password": "correct horse"', '"password": "[secret]"'),
    ("--password swordfish99", "--password [secret]"),
    *((f"mysql://me:{word}@db/x", "mysql://me:[password]@db/x") for word in ("pa$$word", "$ecret1", "ab/cd", "p@ss")),
    (f"https://{BODY}@localhost/x", "https://[password]@localhost/x"),
    (f"https://host/x?key={BODY}&page=2", "https://host/x?key=[secret]&page=2"),
    ("ada.l+x@mail.example.co.uk", "[email]"),
    *((number, "[card]") for number in ("4111 1111 1111 1111", "4111111111111111", "3782-822463-10005")),
    *(
        (number, "[phone]")
        for number in ("+1 415 555 2671", "+14155552671", "(415) 555-2671", "415-555-2671", "+44 20 7946 0958")
    ),
    *((number, "[phone]") for number in ("020 7946 0018", "(020) 7946-0321", "020-7946-0990", "020.7946.0777")),
]


@pytest.mark.parametrize(("secret", "redacted"), SECRETS)
@pytest.mark.parametrize("around", ["{}", "Use {}.", "('{}')", "a\n{}, b"])
def test_secrets_are_replaced(around, secret, redacted):
    assert redact(around.format(secret)) == around.format(redacted)


@pytest.mark.parametrize(
    "code",
    [
        "assert f(4155552671) == 4111111111111112",
        "@pytest.mark.parametrize('x', [1])\nc = a@b.T",
        "token = get_token2(request); password = os.environ['PW1']; max_token = 10000000",
        "token = sha256_digest.hexdigest()",
        "def login(password: str, token=None): return check(password=password) or self.password == x",
        "password = input('?'); PWD=/srv/app; https://host:8080/@me; postgresql://app:${PW}@db; sorted(x, key=length)",
        "password: must have eight letters",
        "2026-12-25 10:30:00, 192.168.100.200, v1.22.333, 3.141592653589793, x = +1000000",
        "0001-0002-0003-0004, 978-0306-406-1571, 010.020.030.040, f(0) 100 200",
        "task-specific-instructions-for-the-model, sk-learn-compatible-estimator, hf_hub_download_with_retries",
        "git@example.com:owner/repo.git, lodash@4.17.21, 550e8400-e29b-41d4-a716-446655440000",
    ],
)
def test_code_is_left_alone(code):
    assert redact(code) == code


@given(st.lists(st.sampled_from([secret for secret, _ in SECRETS]) | st.text("abc 123", max_size=9), max_size=5))
def test_no_secret_survives_among_other_text(parts):
    text = redact("; ".join(parts))
    assert not any(secret in text for secret, _ in SECRETS)
    assert redact(text) == text


def test_a_secret_in_data_is_known_by_its_key():
    data = {"db": [{"password": "hunter2dict99", "apiKey": "abc123def456"}], "key": "order-12345", "token": "a word"}
    assert Redactor().within(data) == data | {"db": [{"password": "[secret]", "apiKey": "[secret]"}]}
