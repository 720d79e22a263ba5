from noisyrec.pipeline.cache.status import clean as clean
