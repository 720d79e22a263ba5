"""The tables of names. A new mechanism, model, re-ranker or metric is one line here.

Code is named as `module:attribute`, so that a step's digest covers the module that it runs and not
its neighbours.
"""

from noisyrec.models.recbole import settings as recbole

MECHANISMS = {
    "one-bit": "noisyrec.privacy.mechanisms.one_bit:one_bit",
    "randomized-response": "noisyrec.privacy.mechanisms.randomized_response:randomized_response",
    "targeted": "noisyrec.privacy.mechanisms.targeted:targeted",
}

MODELS = {
    "ENMF": "noisyrec.models.neural.enmf:ENMF",
    "LightGCN": "noisyrec.models.neural.lightgcn:LightGCN",
    "MultVAE": "noisyrec.models.neural.multvae:MultVAE",
    "Pop-B": "noisyrec.models.classic.baselines:Popular",
    "Pop-C": "noisyrec.models.classic.baselines:MostPlayed",
    "Mean-E": "noisyrec.models.classic.baselines:Mean",
    "II-B": "noisyrec.models.classic.neighbours:ItemItem",
    "II-C": "noisyrec.models.classic.neighbours:CountItemItem",
    "II-E": "noisyrec.models.classic.neighbours:RatingItemItem",
    "UU-B": "noisyrec.models.classic.neighbours:UserUser",
    "UU-E": "noisyrec.models.classic.neighbours:RatingUserUser",
    "MF-B": "noisyrec.models.classic.funk_svd:FunkSVD",
    "MF-C": "noisyrec.models.classic.funk_svd:CountFunkSVD",
    "MF-E": "noisyrec.models.classic.funk_svd:RatingFunkSVD",
    "Content": "noisyrec.models.content:Content",
    "History": "noisyrec.models.recent:History",
    "Trending": "noisyrec.models.recent:Trending",
    "Hybrid": "noisyrec.models.hybrid.plain:Hybrid",
    "iALS": "noisyrec.models.linear.ials:IALS",
    "EASE": "noisyrec.models.linear.ease:EASE",
    "EASE-debiased": "noisyrec.models.linear.debiased_ease:DebiasedEASE",
    "EASE-device": "noisyrec.models.linear.debiased_ease:DeviceEASE",
    **{
        recbole.PREFIX + name: f"noisyrec.models.recbole.learner:{name}"
        for name in recbole.RUNNABLE
    },
}

NO_RERANKER = "none"
RERANKERS = {
    "calibrated": "noisyrec.models.rerankers:calibrated",
    "calibrated-niche": "noisyrec.models.rerankers:calibrated_niche",
    "xquad": "noisyrec.models.rerankers:xquad",
    "xquad-product": "noisyrec.models.rerankers:xquad_product",
}

# Those that a study has only on request.
METRICS = {
    "hit_rate": "noisyrec.analysis.metrics.hit_rate:hit_rate",
}
