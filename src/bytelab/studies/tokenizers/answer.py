"""The tokenizers' findings in words."""

from bytelab.stats.claims import Estimate
from bytelab.studies.findings import Findings
from bytelab.studies.wording import quoted


def answer(findings: Findings) -> list[str]:
    if not len(table := findings.tables["compression"]):
        return []
    largest = table[table["size"] == table["size"].max()]
    return [
        f"With {row.size:,} tokens, {row.builder} compresses {row.corpus} to "
        f"{quoted(Estimate(row.bytes_per_token, row.bytes_per_token_low, row.bytes_per_token_high), 'bytes a token')}."
        for row in largest[largest.builder == largest.builder.iloc[0]].itertuples()
    ]
