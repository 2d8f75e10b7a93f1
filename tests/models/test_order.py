import numpy as np
import pandas
import pytest
from qiskit.quantum_info import random_statevector, random_unitary
from scipy import stats

import qsc
from qsc.measurements import PVM, joint
from tests.helpers import as_json, close, invoke

COUNTS = np.array([[40, 10, 20, 30], [45, 22, 8, 25]])
CLEAN = "first,second,n_yy,n_yn,n_ny,n_nn\nAda,Bob,40,10,20,30\nBob,Ada,45,22,8,25\n"
PEOPLE = [
    (o, a, b) for o in (0, 1) for a in (0, 1) for b in (0, 1) for _ in range(COUNTS[o, 2 * a + b])
]
NAMES, WORDS = ("Ada", "Bob"), ("Yes", "no")


def table(counts):
    columns = zip(("yy", "yn", "ny", "nn"), np.reshape(counts, (2, 4)).T, strict=True)
    return {"first": NAMES, **dict(columns)}


def study(source, **options):
    (found,) = qsc.order(source, **options).studies.values()
    return found


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffA poll\r\n\r\n" + CLEAN.upper().replace(",", ";").replace("\n", "\r\n"),
        "First\tN\tp_yy\tp_yn\tp_ny\tp_nn\nAda\t100\t0,4\t0,1\t0,2\t0,3\nBob\t100\t45%\t22%\t8%\t25%",
        "first,first_answer,second_answer\n"
        + "".join(f"{NAMES[o]},{WORDS[a]},{WORDS[b]}\n" for o, a, b in PEOPLE),
        "id,order,A,B\n"
        + "".join(f"7,{('AB', 'BA')[o]},{1 - (a, b)[o]},{1 - (b, a)[o]}\n" for o, a, b in PEOPLE),
    ],
    ids=["clean", "saved", "shares", "respondents", "named columns"],
)
def test_every_layout_gives_the_same_counts(text, tmp_path):
    (path := tmp_path / "poll.csv").write_bytes(text.encode())
    close(study(path).study.counts.reshape(2, 4), COUNTS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("22", "x"), "row 3 .* no number"),
        (CLEAN.replace("22", "-1"), "row 3 .* negative"),
        (CLEAN.replace("22", "0.22"), "row 3 .* no whole number"),
        (CLEAN.replace("Bob,Ada", "Bob,Eve"), "row 3 .* both Ada and Bob"),
        (CLEAN.replace("Bob,Ada", "Ada,Bob"), "each of two questions"),
        (CLEAN.replace("45,22,8,25", "0,0,0,0"), "no respondent"),
        ("first,answer1,answer2\nA,yes,maybe\nB,no,no", "row 2 .* yes or no"),
        ("first,colour\nA,red\nB,blue", "needs the columns"),
        ("a,b\n1,2", "no row names"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(text, message, tmp_path):
    (path := tmp_path / "poll.csv").write_text(text)
    with pytest.raises(qsc.InputError, match=f"poll.csv: .*{message}"):
        qsc.order(path)


@pytest.mark.parametrize("thousand", ["1,000", "1.000", "1 000", "1'000", "１０００"])
def test_a_thousands_separator_is_no_decimal_mark(thousand):
    assert study(table([[thousand, 2, 3, 4], [5, 6, 7, 8]])).study.counts.sum() == 1035
    shares = {"first": NAMES, "n": [thousand] * 2} | {
        f"p_{a}{b}": [25, 25] for a in "yn" for b in "yn"
    }
    assert study(shares).study.counts.sum() == 2000
    with pytest.raises(qsc.InputError, match="decimals or thousands"):
        study(table([["1.000"] * 4] * 2))


def test_the_statistics_equal_scipys():
    counts = np.array([[171, 164, 9, 162], [192, 31, 57, 182]])
    found = study(pandas.DataFrame(table(counts)))
    unlike = stats.chi2_contingency([[173, 333], [88, 374]], correction=False)
    close([found.qq["z"] ** 2, found.qq["p_value"]], [unlike.statistic, unlike.pvalue])
    assert not found.qq["holds"] and found.best == "neither"
    aligned = [counts[0], counts[1, [0, 2, 1, 3]]]
    close(found.fits["hb_povm"]["deviance"], stats.chi2_contingency(aligned, lambda_=0).statistic)
    effect = found.effects[0]
    close(effect["change"], 249 / 462 - 335 / 506)
    close(np.diff(effect["interval"]) / 2, 1.96 * np.sqrt(0.224 / 506 + 0.248 / 462), 0.003)


@pytest.mark.parametrize("seed", range(4))
def test_the_pvm_fits_any_two_projectors(seed):
    state = random_statevector(4, seed=seed).data
    pair = [PVM(random_unitary(4, seed=seed + n).data, clusters=[0, 0, 1, 1]) for n in (10, 20)]
    truth = np.array([joint(state, pair), joint(state, pair[::-1])])
    found = study(table(np.round(1e6 * truth)))
    close(found.fits["pvm"]["probabilities"], truth, 1e-3)
    assert abs(found.qq["z"]) < 0.01


def test_the_fitted_models_replay_as_circuits(tmp_path):
    (path := tmp_path / "poll.csv").write_text(CLEAN)
    result = as_json("order", path, "--backend", "aer")
    fitted = result["studies"]["Ada and Bob"]["fits"]["pvm"]["probabilities"]
    close(
        result["circuits"]["distributions"]["Ada and Bob: PVM, Bob first"]["probabilities"],
        fitted[1],
    )
    assert result["cost"]["circuits"] == 4 and as_json("order", path)["circuits"] is None
    assert "Stored as run" in invoke("order", path, "--backend=fake:fez", "--ancillas=reset").stdout
    assert not as_json("order", path, "--backend=fake:fez", "--plan")["submitted"]


def test_a_detached_run_resumes_to_the_whole_report():
    options = {"backend": "fake:guadalupe", "shots": 500, "seed": 1}
    whole = qsc.order(table(COUNTS), **options)
    resumed = qsc.runs.resume(qsc.order(table(COUNTS), detach=True, **options).run_id)
    assert resumed.to_dict()["studies"] == whole.to_dict()["studies"]
    assert resumed.sections()[:4] == whole.sections()[:4] and "As circuits" in repr(resumed)
