"""Newton's method on a `LawSystem`: the branch, the error, the edges and the table."""
