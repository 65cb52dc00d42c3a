"""`make fuzz`: the native engine under ASan and UBSan, compared with the pure-Python engine."""
