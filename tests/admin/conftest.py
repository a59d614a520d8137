from tests.admin.office import docs, office

__all__ = ["docs", "office"]
