"""Markdown tables, printed a row at a time."""


def print_table(header, rows):
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
    print()


def against(ratio, target=None, at_most=False):
    """A ratio, and whether it meets its target if it has one."""
    text = f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.2f}x" if ratio < 2 else f"{ratio:.1f}x"
    if target is None:
        return text
    return f"{text} ({'met' if (ratio <= target if at_most else ratio >= target) else '**missed**'}: {target:g}x)"
