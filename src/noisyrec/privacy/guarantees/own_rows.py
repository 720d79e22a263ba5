from noisyrec.privacy.guarantees.kinds import OwnRows

__all__ = ["OwnRows"]
