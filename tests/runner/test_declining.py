from bench import Generator
from bench.cli.main import main
from bench.errors import Unavailable
from tests.runner.support import records
from tests.tables import dependent_table


class Narrow(Generator):
    def fit(self, train, context):
        if train.shape[1] > 3:
            raise Unavailable("It takes at most 3 columns. Leave some out.")
        self.train = train

    def sample(self, rows, seed):
        return self.train.sample(rows, replace=True, random_state=seed)


def test_a_declined_table_is_no_failure_and_the_reason_is_given(tmp_path, capsys):
    dependent_table(200).to_csv(tmp_path / "wide.csv", index=False)
    dependent_table(200).iloc[:, :3].to_csv(tmp_path / "slim.csv", index=False)
    tables = f"{tmp_path / 'wide.csv'},{tmp_path / 'slim.csv'}"
    flags = ["--preset", "quick", "--metrics", "shape", "--jobs", "1", "--out", f"{tmp_path}/run"]
    assert (
        main(["run", "--generators", f"{__file__}:Narrow,smote", "--datasets", tables, *flags]) == 0
    )
    printed = " ".join(capsys.readouterr().out.split())
    assert "Narrow on wide: It takes at most 3 columns" in printed
    assert "Tried on only some of the 2 datasets" in printed
    assert records(tmp_path / "run", "generate")["smote", 0].usage["fit_cpu_seconds"] > 0
