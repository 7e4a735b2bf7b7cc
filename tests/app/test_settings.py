import pytest

from quantsat.app.settings import Settings, load_settings
from quantsat.ir.errors import InputError


def owners(tokens):
    found = load_settings(Settings, tokens=tokens).tokens
    return {token.get_secret_value(): owner for token, owner in found.items()}


def test_a_token_has_the_owner_before_it_or_one_of_its_own():
    found = owners("vision:one, vision:t:w:o three,four")
    assert list(found) == ["one", "t:w:o", "three", "four"]
    assert found["one"] == found["t:w:o"] == "vision"
    assert len(set(found.values()) - {"default"}) == 3
    assert "three" not in found["three"]


def test_a_bare_tokens_owner_never_changes_its_name():
    assert owners("secret") == {"secret": "token-5c0309f4ef7bb06b"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("tokens", ":secret"),
        ("tokens", "secret:"),
        ("tokens", "../up:secret"),
        ("tokens", "one:secret,two:secret"),
        ("database_url", "postgres://user:secret@localhost/db"),
        ("database_url", "postgresql://user:secret/db"),
        ("database_url", "postgresql://user:secret:localhost/db"),
        ("database_url", "postgresql://user:my@secret@localhost/db"),
        ("blob_url", "s3://key:secret@bucket"),
    ],
)
def test_a_mistyped_secret_is_refused_and_not_shown(name, value):
    with pytest.raises(InputError, match=f"QUANTSAT_{name.upper()}") as raised:
        load_settings(Settings, **{name: value})
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "rest", ["u:p/:?@localhost:5432/db?sslmode=require", "u@[::1]/db", "/db?host=/run", "localhost"]
)
def test_the_usual_forms_of_a_databases_url_are_taken(rest):
    url = f"postgresql://{rest}"
    assert load_settings(Settings, database_url=url).database_url.get_secret_value() == url


def test_the_port_that_kubernetes_sets_is_passed_over(monkeypatch):
    monkeypatch.setenv("QUANTSAT_PORT", "tcp://127.0.0.1:80")
    assert load_settings(Settings).port == 8000
