"""Summaries of lockers, and a session's index in the order that listings read it.

The summaries start empty. The service fills each from the entries when it is first needed.
"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.drop_index("entries_by_session", "entries")
    op.create_index("entries_by_session", "entries", ["locker", "session", "log_index"])
    op.create_table(
        "summaries",
        sa.Column("id", sa.LargeBinary, primary_key=True),
        sa.Column("locker", sa.LargeBinary, nullable=False),
        sa.Column("cutoff", sa.BigInteger, nullable=False),
        sa.Column("next_index", sa.BigInteger, nullable=False),
    )
    op.create_index("summaries_by_locker", "summaries", ["locker", "cutoff"], unique=True)
    op.create_table(
        "summary_sessions",
        sa.Column("session_key", sa.LargeBinary, primary_key=True),
        sa.Column("project_id", sa.Text, primary_key=True),
        sa.Column("summary", sa.LargeBinary, nullable=False),
        sa.Column("total_tool_calls", sa.BigInteger, nullable=False),
        sa.Column("timestamp", sa.Double, nullable=False),
        sa.Column("log_index", sa.BigInteger, nullable=False),
    )
    op.create_index("summary_sessions_in_order", "summary_sessions", ["summary", "log_index"])
    op.create_index("summary_sessions_by_project", "summary_sessions", ["summary", "project_id", "log_index"])
    op.create_table(
        "summary_projects",
        sa.Column("summary", sa.LargeBinary, primary_key=True),
        sa.Column("project_id", sa.Text, primary_key=True),
        sa.Column("sessions", sa.BigInteger, nullable=False),
        sa.Column("snapshots", sa.BigInteger, nullable=False),
        sa.Column("last_timestamp", sa.Double, nullable=False),
    )
