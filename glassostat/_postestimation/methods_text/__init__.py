"""The methods paragraph of a report. Each sentence is derived from the state of the result."""
