"""Write what follows from the code: `python -m tests.conformance`.

That is the list of the suite's cases that pass, and the table of operators in the docs.
"""

from tests.conformance import operator_table
from tests.conformance.suite import RECORD, cases, refusal

passing = sorted(case.name for case in cases() if refusal(case) is None)
RECORD.write_text("".join(f"{name}\n" for name in passing), encoding="utf-8")
operator_table.PAGE.write_text(operator_table.current_page(), encoding="utf-8")
print(f"{len(passing):,} of {len(cases()):,} cases pass")
