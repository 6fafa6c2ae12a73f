"""Writes cases with the results of the libraries that transformers uses, into the current folder.

    tokenizer KIND_OR_FILE   writes tokenizer.json, and cases.json with lines and their tokens
    templates                writes cases.json with chat templates, messages and their text

A KIND is trained on those lines, with the steps that the tokenizers of that family have.
It needs tokenizers and jinja2.
"""

import json
import random
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

import jinja2
from tokenizers import (
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

SENTENCES = [
    "The quick brown fox doesn't jump; I'm sure they've SEEN it, and WE'LL say he'd 'quoted' it.",
    "In 1969, 384400 km cost $25,400,000,000.50 (about 3.14159e10), or ½ of Ⅻ² and ٣٤٥ १२३.",
    "Où est l'hôtel? Größe, naïve café, İstanbul, ǅungla, ﬁn, cafe\u0301 and A\u030a.",
    "Съешь ещё этих мягких булок. Γειά σου κόσμε! שלום עולם مرحبا بالعالم",
    "你好，世界。今日は良い天気ですね。안녕하세요 \u1112\u1161\u11ab สวัสดีครับ नमस्ते दुनिया",
    "def f(x):\n\treturn {'a': x**2, \"b\": [1, 2]}  # done\r\n\r\n    y = a<b && c->d || e;\n",
    "https://example.org/a_b?c=1&d=%20 me@example.org 😀 👩‍👩‍👧 🇫🇷 ❤️ ▁mark ∑ → �",
    "<s> </s> <|im_start|> <|im_end|>x <|endoftext|> <|im_ <tool> <tool>s <0x41>",
]
GAPS = [" "] * 12 + ["", "", "  ", "   ", "\n\n", " \n ", "\r\n", *"\n\t\xa0\u3000\u2028\x85\x1c"]
WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS|"
WORDS += r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def varied_lines() -> list[str]:
    rng = random.Random(0)
    words = [word for sentence in SENTENCES for word in sentence.split(" ")]
    ranges = [(0, 0x80), (0x80, 0x800), (0x800, 0xD800), (0xE000, 0x20000)]

    def word() -> str:
        if rng.random() < 0.85:
            return rng.choice([str, str, str.upper, str.title])(rng.choice(words))
        return "".join(chr(rng.randrange(*rng.choice(ranges))) for _ in range(rng.randint(1, 4)))

    lines = [
        "".join(rng.choice(GAPS) + word() for _ in range(rng.randint(1, 14))) for _ in range(4000)
    ]
    return [
        *SENTENCES,
        "",
        " ",
        "a" * 3000,
        " " * 300,
        *(line[i % 2 :] + rng.choice(GAPS) for i, line in enumerate(lines)),
    ]


def byte_level(kind: str, lines: list[str]) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(ignore_merges=kind == "llama3"))
    words = Regex(WORDS.replace("DIGITS", r"\p{N}{1,3}" if kind == "llama3" else r"\p{N}"))
    steps = [
        pre_tokenizers.Split(words, "isolated"),
        pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
    ]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    tokenizer.decoder = decoders.ByteLevel()
    if kind == "qwen2":
        tokenizer.normalizer = normalizers.NFC()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(
        lines, trainers.BpeTrainer(vocab_size=1500, initial_alphabet=alphabet, show_progress=False)
    )
    return tokenizer


def sentence_piece(kind: str, lines: list[str]) -> Tokenizer:
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Metaspace()
    names = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(
        vocab_size=1500, limit_alphabet=200, special_tokens=names, show_progress=False
    )
    learner.train_from_iterator(lines, trainer)
    learnt = json.loads(learner.to_str())["model"]
    merges = [tuple(merge) for merge in learnt["merges"]]
    tokenizer = Tokenizer(
        models.BPE(learnt["vocab"], merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    )
    if kind == "llama2":
        tokenizer.normalizer = normalizers.Sequence(
            [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        )
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    steps = [
        decoders.Replace("▁", " "),
        decoders.ByteFallback(),
        decoders.Fuse(),
        decoders.Strip(" ", 1, 0),
    ]
    tokenizer.decoder = decoders.Sequence(steps)
    return tokenizer


def trained(kind: str, lines: list[str]) -> Tokenizer:
    make = {
        "llama3": byte_level,
        "qwen2": byte_level,
        "llama2": sentence_piece,
        "mistral": sentence_piece,
    }[kind]
    tokenizer = make(kind, lines[:500])
    tokenizer.add_special_tokens(["<s>", "</s>", "<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens(["<tool>", "<tool>s"])
    if kind != "qwen2":
        opening = [("<s>", tokenizer.token_to_id("<s>"))]
        tokenizer.post_processor = processors.TemplateProcessing(
            single="<s> $A", special_tokens=opening
        )
    return tokenizer


def tokenizer_cases(source: str) -> list[dict[str, Any]]:
    lines = varied_lines()
    tokenizer = Tokenizer.from_file(source) if source.endswith(".json") else trained(source, lines)
    tokenizer.save("tokenizer.json")
    all_tokens = [tokenizer.encode(line).ids for line in lines]
    return [
        {"text": a, "tokens": b, "decoded": tokenizer.decode(b)}
        for a, b in zip(lines, all_tokens, strict=True)
    ]


TEMPLATES = [
    "{% for m in messages %}{% if loop.first and messages[0]['role'] != 'system' %}"
    "{{ 'Be kind.\n' }}{% endif %}"
    "{{'<' + m['role'] + '>\\n' + m.content + eos_token}}{% endfor %}"
    "{% if add_generation_prompt %}Go:{% endif %}\n",
    """{% for m in messages %}
  {% if m.role == 'user' %}
{{ '[user]\n' + m.content + eos_token }}
\t{% elif m.role in ['system', "tool"] %}
    {# A comment with {{ brackets }}. #}
  {{ m.role ~ loop.index ~ '/' ~ loop.length }} {% else %}  other
  {%+ endif %}
{% if loop.last and add_generation_prompt -%}
    [reply]
{%- endif %}
{% endfor %}
""",
    """{{- bos_token }}
{%- if not date is defined %}{%- if strftime_now is defined %}
{%- set date = strftime_now("%%") %}{%- endif %}{%- endif %}
{%- if messages[0]['role'] == 'system' %}
    {%- set first = messages[0]['content']|trim %}
    {%- set messages = messages[1:] %}
{%- else %}
    {%- set first = "" %}
{%- endif %}
{%- if tools is not none and not hidden %}
    {%- for name, tool in tools | items %}{{- tool | tojson(indent=4) }}{%- endfor %}
{%- endif %}
{{- date + " \\"" + first + '\\' {"a": {}}' "." }}
{%- for m in messages %}
    {%- if not (m.role == 'tool' or 'calls' in m) %}{{- m.role + ': ' + m.content | trim + '|' }}
    {%- elif m.content is mapping or m.content is iterable %}{{- m.calls[0].name }}{%- endif %}
{%- endfor %}""",
    """{% set state = namespace(count=0, last=none) %}{% set outer = 1 %}
{% for m in messages %}
{% if (m.role == 'user') != ((loop.index0 + (1 if messages[0].role == 'system' else 0))
    % 2 == 0) and m.role != 'system' %}
{{ raise_exception('Roles must alternate') }}{% endif %}
{% set state.count = state.count + m.content.strip() | length * 2 %}{% set outer = 2 %}
{{ m.content.lstrip() if m.content.endswith(' ') }}
{{ m.content.startswith('H') }}{{ 'e' not in m.content }}
{% endfor %}
{{ state.count }} {{ state.last }} {{ outer }} {{ -7 // 2 }} {{ -7 % 3 }}
{{ 2 - 1 - 1 <= 0 }} {{ missing | default('x') }}
{{ messages[-1].role }} {{ messages[:-1] | length }} {{ messages[9] is undefined }}
{{ '' or 'b' }} {{ 0 and 1 }}""",
]
CHATS = [
    [("user", "Hello {{ x }}")],
    [("system", " \xa0Be brief.\n"), ("user", "\tÇa va? "), ("assistant", "Oui"), ("user", "")],
    [("user", "a"), ("user", "b")],
]


def template_cases() -> list[dict[str, Any]]:
    def raise_exception(message: str) -> NoReturn:
        raise jinja2.TemplateError(message)

    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
    environment.globals.update(raise_exception=raise_exception, strftime_now=time.strftime)
    cases = []
    for source in TEMPLATES:
        for chat in CHATS:
            case: dict[str, Any] = {"template": source, "messages": chat}
            messages = [{"role": role, "content": content} for role, content in chat]
            template = environment.from_string(source)
            try:
                case["text"] = template.render(
                    messages=messages,
                    add_generation_prompt=True,
                    tools=None,
                    bos_token="<s>",
                    eos_token="</s>",
                )
            except jinja2.TemplateError as error:
                case["error"] = error.message
            cases.append(case)
    return cases


if __name__ == "__main__":
    Path("cases.json").write_text(
        json.dumps(tokenizer_cases(sys.argv[2]) if sys.argv[1] == "tokenizer" else template_cases())
    )
