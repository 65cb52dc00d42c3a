BEGIN TRANSACTION;
CREATE TABLE ledger (id TEXT NOT NULL);
INSERT INTO "ledger" VALUES('3bb4b2187460');
CREATE TABLE payments (
        id TEXT PRIMARY KEY, amount INTEGER NOT NULL CHECK (amount > 0), currency TEXT NOT NULL,
        state TEXT NOT NULL, disputed INTEGER NOT NULL, created TEXT NOT NULL,
        refunded INTEGER NOT NULL DEFAULT 0 CHECK (refunded BETWEEN 0 AND amount),
        version INTEGER NOT NULL DEFAULT 1);
INSERT INTO "payments" VALUES('p-1',50000,'CNY','paid',0,'2026-12-25T16:32:09.215243Z',12000,2);
CREATE TABLE refunds (
        ref TEXT PRIMARY KEY, operation TEXT NOT NULL UNIQUE, key TEXT NOT NULL,
        payment TEXT NOT NULL REFERENCES payments, amount INTEGER NOT NULL CHECK (amount > 0),
        version INTEGER NOT NULL, created TEXT NOT NULL);
INSERT INTO "refunds" VALUES('rf_c909ae505f25ed68','fh43e9e7d80908e5fe428a9eff31ac10','return-1','p-1',12000,2,'2026-12-25T16:32:09.957758Z');
COMMIT;
PRAGMA user_version = 1;
