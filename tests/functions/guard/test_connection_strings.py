"""Settings are only rewritten here. Nothing is looked up, and nothing connects."""

from urllib.parse import quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxhost._guard import LOOPBACK, defuse
from fxhost_core.errors import ConfigError

ODBC = "Driver={ODBC Driver 18 for SQL Server};Server=tcp:HOST,1433;Database=shop;Uid=u;Pwd={p;w}"
FORMS = [
    ODBC,
    "Server=tcp:HOST,1433;Initial Catalog=shop;User ID=u;Password=p;Encrypt=True;",
    "DRIVER={SQL Server}; SERVER = HOST\\SQLEXPRESS; DATABASE=shop",
    "Data Source=HOST;Failover Partner=HOST;Integrated Security=true",
    'Server="HOST";Database=shop',
    "Driver={FreeTDS};Server={HOST};Port=1433",
    "Server=np:\\\\HOST\\pipe\\sql\\query;Database=shop",
    "Server=HOST; Port=3306; Database=shop; Uid=u@shop; Pwd=p; SslMode=Preferred;",
    "Host=HOST;Username=u;Password=p",
    "DATABASE=shop;HOSTNAME=HOST;PORT=50000;PROTOCOL=TCPIP",
    "DSN=HOST;UID=u;PWD=p",
    "host=HOST port=5432 dbname=shop user=u password=p sslmode=require",
    "dbname='shop' user='u' host='HOST' password='p'",
    "dbname=shop host=HOST,HOST",
    "postgresql://HOST",
    "postgres://u:p@HOST:5432/shop?sslmode=require",
    "postgresql+psycopg2://u@shop:p@ss@HOST/shop",
    "postgresql://u:p/a#s@HOST/shop",
    "postgresql://u:p?w@HOST/shop",
    "postgresql://u:12/34@HOST/shop",
    "postgresql://HOST/shop?user=u@shop&password=p",
    "postgresql://HOST:5432/shop?user=u@shop&password=p",
    "postgresql:///shop?host=HOST&port=5432",
    "mysql+pymysql://u:p@HOST/shop",
    "mssql+pyodbc://u:p@HOST:1433/shop?driver=ODBC+Driver+18+for+SQL+Server",
    "mssql+pyodbc:///?odbc_connect=" + quote_plus(ODBC),
    "mssql+pyodbc:///?odbc_connect=" + ODBC,
    "jdbc:sqlserver://HOST:1433;database=shop;user=u@shop;password=p",
    "jdbc:oracle:thin:@HOST:1521:shop",
    "jdbc:oracle:thin:u/p@//HOST:1521/shop",
    "u/p@HOST:1521/shop",
    "(DESCRIPTION=(ADDRESS=(PROTOCOL=TCP)(HOST=HOST)(PORT=1521))(CONNECT_DATA=(SID=shop)))",
    "mongodb://u:p==@HOST:10255,HOST:10255/?ssl=true&appName=@shop@",
    "mongodb+srv://u:p@HOST/shop",
    "rediss://:p=@HOST:6380/0",
    "HOST:6380,password=p=,ssl=True,abortConnect=False",
    "HOST,ssl=true,password=p",
    "amqps://u:p@HOST/vhost",
    "somedb://u:p@HOST/shop",
    "HOST:9092,HOST:9092",
    "HOST:9093, HOST:9093",
    "SASL_SSL://HOST:9093,SASL_SSL://HOST:9093",
    "bootstrap.servers=HOST:9092,HOST:9092",
    "Endpoint=sb://HOST/;SharedAccessKeyName=Root;SharedAccessKey=a/b+c=;EntityPath=orders",
    "HostName=HOST;SharedAccessKeyName=owner;SharedAccessKey=abc=",
    "AccountEndpoint=https://HOST:443/;AccountKey=abc==;",
    '{"host": "HOST", "user": "u", "password": "p"}',
]
NAMED = [
    "DB_HOST",
    "PGHOST",
    "POSTGRES_HOST",
    "SQL_SERVER",
    "SqlServerName",
    "MYSQL_READ_HOST",
    "RedisHost",
    "KAFKA_BOOTSTRAP_SERVERS",
    "BrokerList",
    "ServiceBus__fullyQualifiedNamespace",
    "server",
]


def defused(value, name="SETTING", allow_hosts=LOOPBACK):
    return defuse({name: value}, allow_hosts)[name]


@pytest.mark.parametrize("form", FORMS)
def test_a_connection_string_leads_nowhere_unless_its_host_is_allowed(form):
    for host in ("db.example.com", "10.1.2.3", "prod-sql"):
        value = (
            form.replace("=HOST", f"={host}").replace("HOST=", "Host=").replace("HOSTN", "Hostn")
        )
        value = value.replace("HOST", host)
        assert defused(value) == value.replace(host, f"{host}.invalid")
        assert defused(value, allow_hosts=["*.example.com", "10.0.0.0/8", "PROD-SQL"]) == value
        assert defused(value, allow_hosts=["*"]) == value


@pytest.mark.parametrize("name", NAMED)
def test_a_host_in_a_setting_of_its_own_leads_nowhere(name):
    assert defused("db.example.com", name) == "db.example.com.invalid"
    assert defused("localhost", name) == "localhost"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("shop.database.windows.net", "shop.database.windows.net.invalid"),
        ("tcp:shop.database.windows.net,1433", "tcp:shop.database.windows.net.invalid,1433"),
        ("shop.postgres.database.azure.com", "shop.postgres.database.azure.com.invalid"),
        ("postgresql://[2001:db8::1]:5432/shop", "postgresql://2001-db8--1.invalid:5432/shop"),
        (
            "https://shop.blob.core.windows.net/a?sv=1&sig=x",
            "https://shop.blob.core.windows.net.invalid/a?sv=1&sig=x",
        ),
    ],
)
def test_a_known_service_leads_nowhere_under_any_name(value, expected):
    assert defused(value) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "postgresql://u:p@localhost:5432/shop"),
        ("DATABASE_URL", "postgresql://u:p@[::1]/shop"),
        ("DATABASE_URL", "postgresql:///shop?host=/var/run/postgresql"),
        ("DATABASE_URL", "sqlite:///data/shop.db"),
        ("Sql", "Data Source=shop.db"),
        ("Sql", "Data Source=:memory:"),
        ("Sql", "Data Source=C:\\data\\shop"),
        ("Sql", "Server=(localdb)\\MSSQLLocalDB;Database=shop"),
        ("Sql", "Server=.\\SQLEXPRESS;Database=shop"),
        ("Sql", "Server=127.0.0.1,1433;Database=shop"),
        ("PGHOST", "/var/run/postgresql"),
        ("API_URL", "https://api.example.com/v1?host=a&user=b"),
        ("API_HOST", "api.example.com"),
        ("SENTRY_DSN", "https://key@o1.ingest.example.com/2"),
        ("AUDIENCE", "api://shop"),
        ("SCOPE", "https://shop.database.windows.net/.default"),
        ("ADMIN", "ada@example.com"),
        ("GREETING", "Ask the server team: host=Ada"),
        ("SCHEDULE", "0 */5 * * * *"),
        ("SIZES", "100,1433"),
        ("USE_SQL_SERVER", "true"),
        ("DB_HOST", ""),
        ("Secret", "@Microsoft.KeyVault(SecretUri=https://shop.vault.azure.net/secrets/db)"),
    ],
)
def test_other_settings_are_left_as_they_are(name, value):
    assert defused(value, name) == value


def test_an_empty_allow_list_defuses_loopback_too():
    assert defused("redis://localhost", allow_hosts=[]) == "redis://localhost.invalid"


@pytest.mark.parametrize("entry", ["https://api.example.com", "db.example.com:5432", "", 5])
def test_an_entry_that_is_no_host_is_refused(entry):
    with pytest.raises(ConfigError, match="no scheme, port or path"):
        defused("", allow_hosts=[entry])


@given(st.text("abc019!$%^*-_+=@/#:", min_size=1), st.sampled_from(["postgresql", "redis", "amqp"]))
def test_no_password_hides_the_host(password, scheme):
    assert defused(f"{scheme}://u:{password}@db.example.com/x").endswith(
        "@db.example.com.invalid/x"
    )


@given(st.lists(st.sampled_from([*FORMS, *" ;,=@:/'\"()"]), max_size=4).map("".join))
def test_nothing_but_the_suffix_is_ever_added(value):
    if "odbc_connect" not in value:
        assert defused(value).replace(".invalid", "") == value
