"""Today's tables, one module for each room. A test holds them equal to what the migrations make."""

import sqlalchemy as sa

metadata = sa.MetaData()
