"""Finding the words and phrases of a vocabulary in a text, inside the database."""

from sqlglot import exp

from posteriori.encoding.words import Words
from posteriori.export.arithmetic.vocabulary import Vocabulary
from posteriori.export.sql.dialect import Dialect
from posteriori.export.sql.steps import Steps
from posteriori.export.sql.syntax import Sql, chain
from posteriori.export.sql.text_dialect import TextDialect
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.mentions import mention


def phrases_in(text: Sql, words: Words, dialect: Dialect, steps: Steps) -> Sql:
    """A vector with the position in the vocabulary of each phrase that counts. It may also hold NULLs."""
    (name,) = words.columns
    if not isinstance(dialect, TextDialect):
        raise ParameterError(
            f"Column {name!r} is modelled as free text, which {dialect.name} cannot split into words. Use "
            f"{mention('dialect', 'duckdb')} or {mention('dialect', 'postgres')}, or leave the column out with "
            f"{mention('columns', {name: 'drop'})}."
        )
    token_runs, character_runs, alphabet = Vocabulary.of(words)
    tokens = steps.add_one("tokens", dialect.tokens(text, alphabet, words.punctuation))
    characters = steps.add_one("characters", dialect.fill(dialect.spelling_out_template, tokens=tokens))
    found = [dialect.find_runs(tokens, length, " ", runs) for length, runs in token_runs.items()]
    found += [dialect.find_runs(characters, length, "", runs) for length, runs in character_runs.items()]
    positions = chain(exp.DPipe, found)
    if words.presence:
        positions = dialect.fill(dialect.distinct_template, vector=positions)
    return steps.add_one("phrases", positions)
