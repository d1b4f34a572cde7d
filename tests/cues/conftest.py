import pytest
import rules

import cuetrace
from cuetrace.models.model import MODELS


@pytest.fixture(scope="session")
def one_folder(tmp_path_factory):
    """Audits in one folder share the encoder's vectors."""
    return tmp_path_factory.mktemp("rules") / "audit"


@pytest.fixture
def audit_rule(real_reference, no_report, one_folder, monkeypatch):
    """Audits a rule with the real default reference, and gives the summary."""
    monkeypatch.setattr(MODELS, "members", [*MODELS, rules.RuleModel])

    def audit(rule, *plant, **options):
        data = {"eval_data": rules.rows(240, 1, *plant), "train_data": rules.rows(400, 0, *plant)}
        options = data | {"only": "cues"} | options
        return cuetrace.audit(rule, out=one_folder, quiet=True, **options).summary

    return audit
