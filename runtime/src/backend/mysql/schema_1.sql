-- Names and addresses are binary, because every collation equates some texts that differ.
CREATE TABLE IF NOT EXISTS {prefix}_threads (
    name          VARBINARY(512) PRIMARY KEY,
    id            BIGINT NOT NULL AUTO_INCREMENT UNIQUE,
    incarnation   BIGINT NOT NULL,
    epoch         BIGINT NOT NULL,
    sequence      BIGINT NOT NULL,
    first         BIGINT NOT NULL,
    base          BIGINT NOT NULL,
    status        VARCHAR(16) CHARACTER SET ascii NOT NULL,
    lease_ends_ms BIGINT NOT NULL,
    updated_ms    BIGINT NOT NULL,
    INDEX by_status (status, name)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- A record is cut into parts that fit a packet.
CREATE TABLE IF NOT EXISTS {prefix}_records (
    thread   BIGINT,
    sequence BIGINT,
    part     INT,
    body     MEDIUMBLOB NOT NULL,
    PRIMARY KEY (thread, sequence, part)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS {prefix}_items (
    address    VARBINARY(2114) PRIMARY KEY,
    created_ms BIGINT NOT NULL,
    updated_ms BIGINT NOT NULL,
    expires_ms BIGINT,
    embedding  MEDIUMBLOB,
    body       MEDIUMBLOB NOT NULL,
    INDEX by_expiry (expires_ms)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;
