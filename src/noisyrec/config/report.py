from noisyrec.config.schema import ReportSettings as ReportSettings
