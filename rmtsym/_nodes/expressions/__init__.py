"""Laws and traces of words in several matrices."""
