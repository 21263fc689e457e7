"""The operations as callers see them: arguments, replies, error formats and the service that offers them."""
