"""Peak memory while ACM-CR is prepared for training, and its extrapolation to full KP20k."""

from kpnb.study.scaling import own_peak_gigabytes
from kpnb.tatrans.material import load_material
from kpnb.tatrans.settings import Settings
from kpnb.tatrans.training import prepare

KP20K = 510_000

start = own_peak_gigabytes()
training, _ = load_material("acm_cr", None, [], 0)
prepare(training, Settings.at("paper", {}))
peak, count = own_peak_gigabytes(), len(training.instances)
print(f"{start:.2f} GB at the start, and {peak:.2f} GB for {count:,} documents")
print(f"{start + (peak - start) * KP20K / count:.2f} GB for {KP20K:,}, if it grows in proportion")
