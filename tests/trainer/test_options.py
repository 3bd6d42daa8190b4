from typer.testing import CliRunner

from evosearch_trainer.cli import app


def test_a_second_value_is_refused_and_not_passed_over():
    result = CliRunner().invoke(app, ["predict", "model", "input", "--hits", "3", "--hits=4"])
    assert result.exit_code == 2 and "is given twice" in result.output
