"""Names that mean something to HTML, Vega, Rich, JavaScript or `str.format`, and must stay text."""

HOSTILE = [
    "</script><script>window.ran=1</script>",
    "a.b[0]",
    "[red]收入[/x]",
    "constructor",
    '<img src=x onerror="window.ran=1">',
    "{0} {{7*7}} ' \" \\",
    "__proto__",
    "long_" * 50,
]
