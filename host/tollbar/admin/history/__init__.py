"""What has happened in a project: the audit trail, episodes, receipts and logs."""
