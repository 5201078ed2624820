"""The electrodes that models were pretrained on, in each model's own order."""


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


CBRAMOD_ORDER = _names("Fp1 Fp2 F3 F4 C3 C4 P3 P4 O1 O2 F7 F8 T7 T8 P7 P8 Fz Cz Pz")

# FT9 and FT10 stand in for T1 and T2.
NEUROGPT_ORDER = _names("Fp1 Fp2 F7 F3 Fz F4 F8 FT9 T7 C3 Cz C4 T8 FT10 P7 P3 Pz P4 P8 O1 Oz O2")

# The rows of EEGPT's channel embedding.
EEGPT_TABLE = _names(
    """Fp1 Fpz Fp2 AF7 AF3 AF4 AF8 F7 F5 F3 F1 Fz F2 F4 F6 F8 FT7 FC5 FC3 FC1 FCz FC2 FC4 FC6 FT8
    T7 C5 C3 C1 Cz C2 C4 C6 T8 TP7 CP5 CP3 CP1 CPz CP2 CP4 CP6 TP8 P7 P5 P3 P1 Pz P2 P4 P6 P8
    PO7 PO5 PO3 POz PO4 PO6 PO8 O1 Oz O2"""
)

# The 10-05 sites among the 128 names of LaBraM's embedding.
LABRAM_SITES = EEGPT_TABLE + _names(
    """AF9 AF5 AF1 AFz AF2 AF6 AF10 F9 F10 FT9 FT10 T9 T10 TP9 TP10 P9 P10 PO9 PO1 PO2 PO10 Iz
    M1 M2 A1 A2 CCP1 CCP2 CCP3 CCP4 CCP5 CCP6 FTT9h TTP7h TPP9h FTT10h TPP8h TPP10h"""
)
