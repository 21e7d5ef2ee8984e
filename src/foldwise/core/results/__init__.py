"""What the three verbs answer, as frozen values. Field names are the JSON's keys; NaN is its null."""
