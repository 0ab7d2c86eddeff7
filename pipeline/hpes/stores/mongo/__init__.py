"""Studies on a MongoDB server, as hyperopt's `MongoTrials`."""

from hpes.stores.mongo.store import MongoStore

__all__ = ["MongoStore"]
