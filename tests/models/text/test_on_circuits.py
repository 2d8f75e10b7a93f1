import numpy as np
import pytest

import qsc
from qsc.data.datasets import load_dataset
from tests.helpers import as_json, close, invoke
from tests.models.text.samples import CYCLE

FAKE = {"backend": "fake:guadalupe", "shots": 500, "seed": 4}


def test_trained_models_give_the_same_on_aer(senses, language):
    exact, on_aer = (qsc.evaluate(senses, "bank-river", backend=b) for b in ("exact", "aer"))
    close(on_aer.nll, exact.nll, 1e-8)
    assert (on_aer.cost.jobs, on_aer.flipped, on_aer.baselines) == (4, 0, exact.baselines)
    exact, on_aer = (qsc.predict("blue the", model=language, backend=b) for b in ("exact", "aer"))
    close(list(on_aer.probabilities.values()), list(exact.probabilities.values()), 1e-8)
    on_aer = qsc.evaluate(language, qsc.Dataset(CYCLE[:1]), backend="aer", limit=5)
    words = CYCLE[0].split()
    asked = [qsc.predict(" ".join(words[:n]), model=language) for n in range(1, 5)]
    first = qsc.evaluate(language, qsc.Dataset(CYCLE[:1]), backend="aer", limit=1).nll
    rest = [-np.log(p.probabilities[word]) for p, word in zip(asked, words[1:], strict=False)]
    close(on_aer.nll, np.mean([first, *rest]), 1e-8)


def test_flips_are_counted_against_the_exact_predictions(senses):
    data = load_dataset("bank-river", task="wsd", split="test")
    labels = [qsc.predict(text, model=senses).prediction for text in data.texts]
    noisy = qsc.evaluate(senses, qsc.Dataset(data.texts, labels), backend="aer", shots=1, seed=0)
    assert noisy.flipped == round(60 * (1 - noisy.accuracy)) > 0
    assert noisy.noise["exact"]["accuracy"] == 1 and noisy.noise["unresolved"] > 0
    assert sum(each["flipped"] for each in noisy.noise["by_class"].values()) == noisy.flipped
    assert f"Noise flipped {noisy.flipped} of 60" in repr(noisy)


def test_an_evaluation_has_a_plan_a_budget_and_resumes_without_its_files(senses, tmp_path):
    flags = ["bank-river", "--limit=2", *(f"--{name}={value}" for name, value in FAKE.items())]
    copy = tmp_path / "copy"
    copy.write_bytes(senses.read_bytes())
    plan = as_json("evaluate", copy, *flags, "--plan")
    assert invoke("evaluate", copy, *flags, "--budget=1s").exit_code == 2
    run = as_json("evaluate", copy, *flags, "--detach")
    copy.unlink()
    resumed, whole = as_json("runs", "resume", run["run_id"]), as_json("evaluate", senses, *flags)
    assert resumed | {"run_id": None} == whole | {"run_id": None}
    assert (whole["cost"]["circuits"], whole["examples"]) == (plan["cost"]["circuits"], 4)


def test_too_many_circuits_are_refused(language):
    with pytest.raises(qsc.InputError, match="--limit"):
        qsc.evaluate(language, qsc.Dataset(CYCLE * 20), backend="aer")


def test_spsa_from_shots_repairs_disturbed_angles(senses):
    model = qsc.load_model(senses)
    model.params["angles"] += np.random.default_rng(3).normal(0, 0.5, model.params["angles"].shape)
    options = {"steps": 15, "batch_size": 16, "learning_rate": 0.1, "shots": 20_000, "seed": 0}
    tuned = qsc.finetune(model, "bank-river", **options).model
    assert tuned.evaluate("bank-river").nll < 0.8 * model.evaluate("bank-river").nll


def test_a_detached_finetuning_gives_the_same_model(senses, tmp_path):
    options = {"steps": 1, "batch_size": 1, **FAKE}
    whole = qsc.finetune(senses, "bank-river", **options)
    run = qsc.finetune(senses, "bank-river", detach=True, **options)
    with pytest.raises(qsc.InputError, match="no finished fine-tuning"):
        qsc.finetune(senses, from_run=run.run_id)
    assert "--from-run" in repr(qsc.runs.resume(run.run_id))
    as_json("finetune", senses, "--from-run", run.run_id, "--out", tmp_path / "tuned")
    close(qsc.load_model(tmp_path / "tuned").params["angles"], whole.model.params["angles"], 0)
    with pytest.raises(qsc.InputError, match="another model"):
        qsc.finetune(whole.model, from_run=run.run_id)
