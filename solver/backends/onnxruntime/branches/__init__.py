"""Moving what rounds badly out of a large weight, into a side branch. The results stay the same."""
