"""The three databases behind one interface: store an Arrow table, and run a query."""

import datetime
import os
import sqlite3
import uuid

import duckdb
import pandas as pd
import psycopg
import pyarrow as pa
import pytest


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    schema = "main"

    def run(self, query):
        cursor = self.connection.execute(query)
        return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])

    def score(self, model, table, name="rows"):
        """The table, with the columns that the model's query adds."""
        table = as_arrow(table)
        self.store(name, table.append_column("row number", pa.array(range(len(table)), pa.int64())))
        result = self.run(model.to_sql(quoted(name), self.dialect))
        return result.sort_values("row number").drop(columns="row number")

    def create(self, name, table, types):
        columns = ", ".join(f"{quoted(field.name)} {types[str(field.type)]}" for field in table.schema)
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(name)}")
        self.connection.execute(f"CREATE TABLE {quoted(name)} ({columns})")
        return zip(*(column.to_pylist() for column in table.columns), strict=True)

    def close(self):
        self.connection.close()


TYPES = {
    "double": "DOUBLE PRECISION",
    "float": "REAL",
    "int64": "BIGINT",
    "int32": "INTEGER",
    "bool": "BOOLEAN",
    "string": "TEXT",
    "large_string": "TEXT",
    "date32[day]": "DATE",
    "timestamp[us]": "TIMESTAMP",
    "timestamp[us, tz=UTC]": "TIMESTAMPTZ",
}


class DuckDB(Database):
    dialect = "duckdb"

    def __init__(self):
        self.connection = duckdb.connect()

    def store(self, name, table):
        self.connection.register("incoming", table)
        self.connection.execute(f"CREATE OR REPLACE TABLE {quoted(name)} AS FROM incoming")


class SQLite(Database):
    dialect = "sqlite"

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")

    def store(self, name, table):
        rows = [
            [str(cell) if isinstance(cell, datetime.date) else cell for cell in row]
            for row in self.create(name, table, TYPES)
        ]
        marks = ", ".join("?" * table.num_columns)
        self.connection.executemany(f"INSERT INTO {quoted(name)} VALUES ({marks})", rows)


class Postgres(Database):
    """Works in a schema of its own, so that tests can run side by side."""

    dialect = "postgres"

    def __init__(self):
        if not (address := os.environ.get("POSTERIORI_TEST_POSTGRES")):
            pytest.skip("POSTERIORI_TEST_POSTGRES is not set")
        self.connection, self.schema = psycopg.connect(address, autocommit=True), f"test_{uuid.uuid4().hex}"
        self.connection.execute(f"CREATE SCHEMA {self.schema}; SET search_path = {self.schema}")

    def store(self, name, table):
        rows = self.create(name, table, TYPES)
        with self.connection.cursor().copy(f"COPY {quoted(name)} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def close(self):
        self.connection.execute(f"DROP SCHEMA {self.schema} CASCADE")
        super().close()


def as_arrow(table):
    return table if isinstance(table, pa.Table) else pa.Table.from_pandas(table, preserve_index=False)
