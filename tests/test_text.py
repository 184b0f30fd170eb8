import pandas as pd

from listlab import text


def test_formulas_are_inert_and_numbers_untouched():
    frame = pd.DataFrame({"=x": ["=1+1", " @a", "-2+3", "-7", "+1.50%", "a=b"], "n": -1.5})
    assert [line.split(",")[0] for line in text.to_csv(frame).splitlines()] == [
        "'=x",
        "'=1+1",
        "' @a",
        "'-2+3",
        "-7",
        "+1.50%",
        "a=b",
    ]


def test_latex():
    assert text.latex("[a]_b\n\\x é音") == r"{[}a{]}\_b \textbackslash{}x é{[}U+97F3{]}"


def test_markdown():
    assert text.markdown("a|b\n<i> *c* _d_ e_f") == r"a\|b \<i\> \*c\* \_d\_ e_f"
