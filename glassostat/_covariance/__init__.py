"""From rows to a correlation matrix, with how much each of its entries can be trusted."""
