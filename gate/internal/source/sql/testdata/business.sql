-- A shop, a subscription service and a staff register. Model-written; all data is invented.
CREATE TABLE customers (id integer PRIMARY KEY, first_name varchar(40), last_name varchar(40),
  email varchar(80) UNIQUE, phone varchar(30), address varchar(80), city varchar(40), country varchar(40),
  birth_date date, segment varchar(20), created_at timestamp);
CREATE INDEX customers_by_name ON customers (last_name, first_name);
CREATE TABLE categories (id integer PRIMARY KEY, name varchar(40), parent_id integer);
CREATE TABLE products (id integer PRIMARY KEY, sku varchar(20) UNIQUE, name varchar(60), description text,
  category_id integer, price numeric(10, 2), cost numeric(10, 2), stock integer);
CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer, status varchar(20), channel varchar(20),
  coupon_code varchar(20), shipping_address varchar(80), total numeric(10, 2), ordered_at timestamp);
CREATE INDEX orders_by_customer ON orders (customer_id);
CREATE TABLE order_items (order_id integer, product_id integer, quantity integer, unit_price numeric(10, 2),
  PRIMARY KEY (order_id, product_id));
CREATE TABLE reviews (id integer PRIMARY KEY, product_id integer, customer_id integer, rating integer, body text);
CREATE TABLE newsletter (id integer PRIMARY KEY, email varchar(80), source varchar(20));
CREATE TABLE organizations (id integer PRIMARY KEY, name varchar(60), industry varchar(30), plan varchar(20));
CREATE TABLE users (id integer PRIMARY KEY, org_id integer, name varchar(60), email varchar(80) UNIQUE,
  password_hash varchar(80), role varchar(20), last_login_at timestamp NULL, last_ip varchar(45));
CREATE TABLE subscriptions (id integer PRIMARY KEY, org_id integer, mrr numeric(10, 2), started_on date,
  cancelled_on date);
CREATE TABLE tickets (id integer PRIMARY KEY, user_id integer, subject varchar(80), body text, priority varchar(10),
  state varchar(10), minutes_to_close integer);
lite,my: CREATE TABLE events (id integer PRIMARY KEY, user_id integer, name varchar(40), props json, day date);
pg: CREATE TABLE events (id integer PRIMARY KEY, user_id integer, name varchar(40), props jsonb, day date);
CREATE TABLE settings (org_id integer, name varchar(40), value text);
CREATE TABLE departments (id integer PRIMARY KEY, name varchar(40), budget integer);
CREATE TABLE employees (id integer PRIMARY KEY, full_name varchar(60), title varchar(40), department_id integer,
  manager_id integer, hired_on date, salary integer, ssn varchar(11));
CREATE VIEW order_summary AS SELECT o.id, c.email, c.country, o.total, o.status
  FROM orders o JOIN customers c ON c.id = o.customer_id;

INSERT INTO customers VALUES
  (1, 'Quentin', 'Quill', 'q@example.org', '+44 20 7946 0001', '9 Quarry Lane', 'Leeds', 'UK', '1980-02-03', 'retail',
    '2025-01-05 10:00:00'),
  (2, 'Queenie', 'Quade', 'r@example.net', NULL, '4 Quay Road', 'Lyon', 'France', '1991-07-08', 'trade',
    '2025-03-09 11:00:00');
INSERT INTO categories VALUES (1, 'Home', NULL), (2, 'Kitchen', 1);
INSERT INTO products VALUES (1, 'KT-100', 'Steel kettle', 'A quick and quiet kettle in steel', 2, 30, 12, 4),
  (2, 'LM-200', 'Desk lamp', 'A lamp with a long arm', 1, 45, 20, 0);
INSERT INTO orders VALUES (1, 1, 'shipped', 'web', 'SPRING', '9 Quarry Lane', 75, '2025-04-01 09:00:00'),
  (2, 1, 'refunded', 'app', NULL, '9 Quarry Lane', 30, '2025-05-02 18:00:00');
INSERT INTO order_items VALUES (1, 1, 1, 30), (1, 2, 1, 45), (2, 1, 1, 30);
INSERT INTO reviews VALUES (1, 1, 1, 2, 'It arrived broken and late'), (2, 2, 1, 5, 'Just what I wanted');
INSERT INTO newsletter VALUES (1, 'q@example.org', 'footer'), (2, 's@example.org', 'popup');
INSERT INTO organizations VALUES (1, 'Acme', 'retail', 'pro'), (2, 'Globex', 'energy', 'free');
INSERT INTO users VALUES (1, 1, 'Quentin Quill', 'q@example.org', 'qhash', 'admin', '2025-06-01 08:00:00',
  '198.51.100.7'), (2, 2, 'Queenie Quade', 'r@example.net', 'qhash2', 'member', NULL, NULL);
INSERT INTO subscriptions VALUES (1, 1, 99, '2025-01-01', NULL), (2, 2, 19, '2025-02-01', '2025-05-01');
INSERT INTO tickets VALUES (1, 1, 'Cannot log in', 'It fails each time, so please write to q@example.org', 'high',
  'open', NULL), (2, 2, 'Billing question', 'I would like a refund', 'low', 'closed', 90);
INSERT INTO events VALUES
  (1, 1, 'signup', '{"browser": "firefox", "email": "q@example.org", "utm": {"source": "ads"}}', '2025-06-01'),
  (2, 1, 'export', '{"browser": "safari", "duration_ms": 120}', '2025-06-02');
INSERT INTO settings VALUES (1, 'theme', 'dark'), (1, 'smtp_password', 'quince'), (2, 'theme', 'light');
INSERT INTO departments VALUES (1, 'Sales', 500000), (2, 'Support', 200000);
INSERT INTO employees VALUES (1, 'Quentin Quill', 'Director', 1, NULL, '2019-04-01', 91000, '000-12-3456'),
  (2, 'Queenie Quade', 'Sales engineer', 1, 1, '2023-09-01', 64000, '000-65-4321');
