from noisyrec.privacy.guarantees.central import Distributed

__all__ = ["Distributed"]
