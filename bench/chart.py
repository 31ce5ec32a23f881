"""An SVG bar chart of CPU time and peak memory."""

from html import escape

from measure import Cost

LABELS, PANEL, BAR, ROW, TOP = 170, 310, 230, 26, 64


def chart(title: str, costs: dict[str, Cost]) -> str:
    rows = sorted(costs.items(), key=lambda row: row[1].cpu)
    width, height = LABELS + 2 * PANEL, TOP + ROW * len(rows) + 12
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img"',
        ' font-family="sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        f'<text x="12" y="24" font-size="15" font-weight="bold">{escape(title)}</text>',
    ]
    for row, (name, _) in enumerate(rows):
        parts.append(f'<text x="{LABELS - 10}" y="{TOP + ROW * row + 14}" text-anchor="end">{escape(name)}</text>')
    panels = [
        ("CPU time", "{:.2f} s", [cost.cpu for _, cost in rows]),
        ("Peak memory", "{:,.0f} MiB", [cost.mib for _, cost in rows]),
    ]
    for panel, (heading, label, values) in enumerate(panels):
        x = LABELS + PANEL * panel
        parts.append(f'<text x="{x}" y="{TOP - 10}" fill="#59636e">{heading}</text>')
        for row, ((name, _), value) in enumerate(zip(rows, values)):
            y, length = TOP + ROW * row, BAR * value / max(values)
            colour = "#0969da" if name.startswith("krm-expand") else "#9198a1"
            parts.append(f'<rect x="{x}" y="{y}" width="{length:.1f}" height="18" fill="{colour}"/>')
            parts.append(f'<text x="{x + length + 6:.1f}" y="{y + 14}">{label.format(value)}</text>')
    return "\n".join([*parts, "</svg>\n"])
