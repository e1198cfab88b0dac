import pytest
from hypothesis import given
from hypothesis import strategies as st

from memd import wire
from memd.credentials import catalogue, search
from memd.credentials.masking import mask_message, mask_text
from memd.credentials.search import MASK
from tests.credentials.made_up import hexadecimal, noise, private_key, vendors_tokens

TOKENS = vendors_tokens()
SENTENCES = ["{}", "Use {}.", "({}), please", 'TOKEN="{}"', "密钥是{}。", "a\\n{}", "`{}`"]


@pytest.mark.parametrize("vendor", TOKENS)
def test_a_token_is_masked_wherever_it_stands_and_nothing_else_is(vendor):
    for sentence in SENTENCES:
        assert mask_text(sentence.format(TOKENS[vendor])) == sentence.format(MASK)


@pytest.mark.parametrize(
    ("sentence", "secret"),
    [
        ("postgres://app:{}@db.example.com:5432/shop", "hunter2"),
        ("curl -s -u admin:{} https://example.com/health", "hunter2"),
        ("\x1b[35m.env\x1b[m:GH=\x1b[01;31m\x1b[K{} ok", "ghp_\x1b[m\x1b[K" + TOKENS["GitHub"][4:]),
        ("redis://:{}@10.0.0.1", "p@ss:w#rd!é"),
        ("Here:\n{}\nThanks for looking", private_key()),
        ('{{"private_key": "{}\\n"}}', private_key("\\n")),
        ("It was cut off: {} and so on", private_key()[:125]),
        ("aws_secret_access_key = {}", f"{noise(13)}/{noise(13)}/{noise(12)}"),
        ("DATADOG_API_KEY={}", hexadecimal(32)),
    ],
    ids=[
        *("url", "curl", "in colour", "odd password", "key", "key in JSON", "part of a key"),
        *("AWS", "by its name"),
    ],
)
def test_passwords_and_keys_are_masked(sentence, secret):
    assert mask_text(sentence.format(secret)) == sentence.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "The door code is 4711, and the password for the wifi is on the fridge.",
        f"CircleCI failed on commit: {hexadecimal(40)}",
        f"image@sha256:{hexadecimal(64)}",
        "Order 112-4839201-5573018, parcel 1Z999AA10123456784",
        "Request 3f2b8c1e-9d4a-4f6b-8a21-0c5e7d9b1a34 failed",
        "git@example.com:ana/shop.git and https://example.com:8443/?to=ana@example.com",
        "postgres://app:${DB_PASSWORD}@db/shop",
        "curl -u ana:$PASSWORD example.com && docker run -u 1000:1000 shop",
        '{"api_keys", "AsyncAPIKeysWithStreamingResponse"}',
        "Call s.getAllPendingInvoiceItem()",
        f"https://example.com/a.jpg?token={TOKENS['JSON Web Token']}",
        f"The file must begin with {private_key()[:31]} and a line break.",
    ],
    ids=range(12),
)
def test_what_is_no_credential_is_left_alone(text):
    assert mask_text(text) == text


@pytest.mark.parametrize(
    "link",
    [
        "https://example.com/api/me?access_token={}&page=2",
        "https://example.com/callback#id_token={}",
        "https://example.com/sign-in?token={}",
        "https://example.com/sign-in?logo=a.png&token={}",
        "https://example.com/a.jpg?access_token={}",
    ],
)
def test_a_token_in_a_link_is_masked(link):
    assert mask_text(link.format(TOKENS["JSON Web Token"])) == link.format(MASK)


@pytest.mark.parametrize(
    ("line", "password"),
    [
        ("DB_HOST=db\nDB_PASSWORD={}\nDB_PORT=5432", "s3cr3t!x"),
        ("export PGPASSWORD={}; psql", "tiger"),
        ("docker run -e MYSQL_ROOT_PASSWORD={} mysql", "pa$$w0rd"),
        ("KEY_PASSPHRASE='{}' # staging", "correct horse (battery)"),
        ('    - "POSTGRES_PASSWORD={}"', "20250602"),
        ("    POSTGRES_PASSWORD: {}", "hunter2"),
        ("I set SMTP_PASS={}, and it works.", "hunter2"),
        ("设置DB_PASSWORD={}。", "hünter2"),
        ('{{"env": "A=1\\nDB_PASSWORD=\\"{}\\"\\nB=2"}}', "tiger"),
        ('{{"password": "{}"}}', "hunter2"),
        ("spring.datasource.password={}", "s3cr3t!x"),
        ("DB_PASSWORD={},DB_HOST=db.internal,DB_PORT=5432", "hunter2"),
        ("export DB_PASSWORD={}&&./run.sh", "hun&ter2"),
        ("https://example.com/in?password={}&from=a@b.io&page=2", "s3cr3t!x"),
        ("Use DB_PASSWORD={}.", "tiger"),
        ("DB_PASSWORD={}", "k9" * 100),
        ("DB_PASSWORD={}", "k9$Tq2(x"),
        ("DB_PASSWORD={}", "x#9[Lm4"),
        ("db:\n  host: db\n  password: {}\n  port: 5432", "hunter22"),
        ("spring.datasource.password={}", "Hunter22"),
        ("[client]\r\npassword = {}\r\nport = 3306", "9xk2mq"),
    ],
)
def test_an_assigned_password_is_masked_once(line, password):
    assert mask_text(line.format(password)) == line.format(MASK)
    assert mask_text(line.format(MASK)) == line.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        *("password=password", "login(password=new_pw2)", "dict(PASSWORD=given, PORT=1)"),
        *("PASSWORD=$X", 'PASSWORD="${DB_PASS:-dev1}"', "PASSWORD=$(cat f)", "PASSWORD=%PW%"),
        *('PASSWORD = os.environ["PW1"]', "PASSWORD=settings.db2", "PASSWORD=getpass()"),
        *("PASSWORD=<your password>", "PASSWORD=your-password-here", "PASSWORD=changeme"),
        *("PASSWORD=********", "PASSWORD=xxxxxx", "PASSWORD=...", "PASSWORD={{ vault_pw }}"),
        *("password: str", "PASSWORD: string;", "PASSWORD: Base64Str = None", "PASSWORD==other1"),
        *("USE_PASSWORD=false", "BAD_PASSWORD=1045", "RENDER_PASS=shadow", "PASSWORD=OTHER_NAME"),
        *("PASSWORD_FILE=db1.txt", "PASSWORD=/run/secrets/db", "PASSWORD=op://dev/db/login"),
        *("PASSWORD=\nPORT=5432", 'print("PASSWORD=" + pw + "!")', "ana ALL=NOPASSWD: ALL"),
        *("**DB_PASSWORD=true**", 'RESET_PASSWORD="auth/reset"', 'FORGOT_PASSWORD="Forgot it?"'),
        *("PASSWORD=db-$STAGE", "PASSWORD=vault.read(key)", "PASSWORD=$env->get(1)"),
        *("    password: Base64Str", "    password: bytes32", "password = new_value1"),
        *("password = password1", "    password = field22", "password: Tiger123"),
        *('DB_PASSWORD=prefix+os.getenv("X")', "PASSWORD=salt+keys[0]"),
        *("SECOND_PASS=h264", 'LAST_PASS="2025-03-01T10:00"'),
        *('BAD_PASSWORD = "Use 8 letters"', "The wifi password: Tiger123!", "my password is tiger"),
    ],
)
def test_code_and_placeholders_are_no_passwords(text):
    assert mask_text(text) == text


@given(st.lists(st.text(max_size=8) | st.sampled_from([*TOKENS.values(), "a://b:c@d", MASK])))
def test_no_token_is_left_and_masking_twice_changes_nothing(words):
    masked = mask_text(" ".join(words))
    assert not any(token in masked for token in TOKENS.values())
    assert mask_text(masked) == masked


def test_a_secret_in_meta_is_known_by_its_name():
    turn = wire.Turn(space="s", text="Hi", meta={"env": [{"datadog_api_key": hexadecimal(32)}]})
    assert mask_message(turn).meta == {"env": [{"datadog_api_key": MASK}]}


def test_a_password_in_meta_is_masked():
    kept = {"forgot_password": "Forgot it?", "PASSWORD": "$FROM_VAULT", "host": "hunter2x"}
    turn = wire.Turn(
        space="s", text="Hi", meta={"password": "hunter2x", "DB_PASSWORD": "tiger", **kept}
    )
    assert mask_message(turn).meta == {"password": MASK, "DB_PASSWORD": MASK, **kept}


def test_every_pattern_of_the_catalogue_compiles():
    assert len([search._compiled(each.regex) for each in catalogue.patterns()]) > 300
