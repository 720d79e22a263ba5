from noisyrec.privacy.guarantees.kinds import AUDIT_SLACK, Local

__all__ = ["AUDIT_SLACK", "Local"]
