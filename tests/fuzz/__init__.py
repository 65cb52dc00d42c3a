"""`make fuzz`: the native engine under ASan and UBSan, held to the answers of its twin."""
