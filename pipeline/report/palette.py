"""The colours of series, apart from canvas.py so that using them does not load Matplotlib."""

# Okabe and Ito's palette, with yellow last because it is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
