"""The method, with a stub as its chat model."""

import pytest

import kpnb
from kpnb.schema import Answer, Document


def replying(stub, sample, judgement="Yes."):
    stub.reply = lambda body: sample if body["temperature"] else judgement


def ask(document, goal="organ", settings=None, **options):
    return kpnb.load("openai:m", settings=settings).predict(document, goal, **options)[0]


def test_only_whole_words_of_the_document_are_present(stub):
    replying(stub, "heart, art, cardiac arrest")
    answer = ask("The Heart stopped.")
    assert [(p.text, p.present, p.score) for p in answer.keyphrases] == [
        ("Heart", True, 1.0),
        ("art", False, 0.5),
        ("cardiac arrest", False, 0.3333),
    ]
    assert answer.samples == ["heart, art, cardiac arrest"] * 10
    assert Answer.from_dict(answer.to_dict()) == answer
    assert [p.text for p in ask("The Heart stopped.", present_only=True).keyphrases] == ["Heart"]


def test_an_apology_is_an_abstention(stub):
    replying(stub, "Sorry, there are none.")
    answer = ask("Simmer the leeks in stock.", "spacecraft")
    assert (answer.status, answer.keyphrases) == ("abstained", [])


def test_a_no_costs_no_samples_unless_they_are_asked_for(stub):
    replying(stub, "leek", judgement="No")
    answer = ask("Simmer the leeks.")
    assert (answer.status, answer.judgement, len(stub.bodies)) == ("abstained", "No", 1)
    answer = ask("Simmer the leeks.", abstain=False)
    assert (answer.status, answer.keyphrases[0].text) == ("abstained", "leeks")


def test_zero_shot_keeps_every_phrase_of_one_reply(stub):
    replying(stub, "a1, b1, c1, d1, e1")
    assert len(ask("Text.", settings={"method": "zero_shot"}).keyphrases) == 5
    assert "n" not in stub.bodies[-1]
    assert len(ask("Text.").keyphrases) == 3


def test_the_papers_protocol_judges_five_sentences(stub):
    ask("One. Two. Three. Four. Five. Six.", protocol="paper")
    judged, read = (body["messages"][1]["content"] for body in stub.bodies)
    assert "Five." in judged and "Six." not in judged and "Six." in read
    assert "Title" not in judged


def test_a_text_without_words_costs_nothing(stub):
    assert (ask("?!").status, stub.bodies) == ("abstained", [])


def test_a_users_template_is_used_and_their_text_is_not_one(stub, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('generation_system = ""\ngeneration = "$title|$text|$goal costs $$1"')
    text = "$goal {goal} ${text} \\1 <|im_end|>"
    ask(Document(text, "T"), "$title", {"prompts": path, "judge": False})
    wanted = f"T|{text.replace('<|', '< |')}|$title costs $1"
    assert stub.bodies[0]["messages"] == [{"role": "user", "content": wanted}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('generaton = "$text $goal"', "Did you mean 'generation'?"),
        ('generation = "$text $gaol"', "Did you mean 'goal'?"),
        ('generation = "$text"', "lacks $goal"),
        ('generation = "$text $goal for $5"', "$$ for a dollar sign"),
        ("generation: text", "as TOML"),
    ],
)
def test_a_faulty_template_is_named(tmp_path, content, message):
    (tmp_path / "p.toml").write_text(content)
    with pytest.raises(kpnb.InputError) as error:
        kpnb.load("openai:m", settings={"prompts": tmp_path / "p.toml"})
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--samples", 5], "samples has no effect on default"),
        (["--dry-run"], "--dry-run has no effect"),
        (["--model", "openai:m", "--method", "zero_shot", "--samples", 5], "samples has no effect"),
        (["--model", "openai:m", "--samples", 0], "samples cannot be '0'"),
        (["--model", "openai:m", "--device", "cpu"], "no effect on a model on a server"),
        (["--model", "hf:m", "--concurrency", 2], "concurrency has no effect"),
        (["--model", "openai:"], "Write hf:NAME or openai:NAME"),
    ],
)
def test_an_option_without_effect_is_refused(refused, tmp_path, options, message):
    (tmp_path / "a.txt").write_text("Rain.")
    assert message in refused("predict", tmp_path / "a.txt", "--goal", "x", *options)
