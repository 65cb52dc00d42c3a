"""Checks that what a model says is what its evidence says, for diagnoses and agents alike.

Start at `typed_claims` or `text_claims`. Both read the evidence as `sources`. A text claim is split
by `tokenizer`, held to the evidence's words and a `vocabulary`, read by `grammar`, and compared
with the evidence by `roles`.
"""
