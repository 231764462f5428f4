-- What an analyst might ask of business.sql. Model-written; none was dropped or changed for being asked.
select count(*) from customers
select * from customers limit 10
select * from orders order by ordered_at desc limit 20
select country, count(*) as customers from customers group by country order by customers desc
select city, count(*) from customers where country = 'UK' group by city order by 2 desc limit 10
select first_name, last_name, email from customers where segment = 'trade'
select id, email from customers limit 5
select c.id, c.first_name, c.last_name, sum(o.total) as spent from customers c join orders o on o.customer_id = c.id
  … group by c.id, c.first_name, c.last_name order by spent desc limit 10
lite,pg: select c.first_name || ' ' || c.last_name as customer, count(o.id) as orders from customers c
  … left join orders o on o.customer_id = c.id group by 1 order by 2 desc
select concat(first_name, ' ', last_name) as name, city from customers order by created_at desc limit 5
select first_name, last_name from customers order by last_name, first_name
select email, count(*) from customers group by email having count(*) > 1
select lower(email) as address, count(*) from newsletter group by lower(email) having count(*) > 1
select count(distinct email) from newsletter
select count(*) from customers where phone is null
select sum(case when phone is null or phone = '' then 1 else 0 end) * 100.0 / count(*) as pct_missing from customers
select count(*) from customers c join newsletter n on n.email = c.email
select n.source, count(c.id) as converted, count(*) as total from newsletter n
  … left join customers c on lower(c.email) = lower(n.email) group by n.source
select count(*) from newsletter where email not in (select email from customers)
select count(*) from customers where email like '%.net'
select c.id, c.email from customers c where not exists (select 1 from orders o where o.customer_id = c.id)
  … order by c.created_at
select count(*) from customers where birth_date < '1990-01-01'
select status, count(*), sum(total), round(avg(total), 2) from orders group by status
select channel, sum(case when status = 'refunded' then 1 else 0 end) * 1.0 / count(*) as refund_rate from orders
  … group by channel
select coalesce(coupon_code, 'none') as coupon, count(*), avg(total) from orders group by 1 order by 2 desc
select count(*) from orders o join customers c on c.id = o.customer_id where o.shipping_address <> c.address
select * from orders where total > (select avg(total) from orders)
select * from orders where ordered_at between '2025-04-01' and '2025-06-30' and status in ('shipped', 'paid')
lite: select strftime('%Y-%m', ordered_at) as month, sum(total) from orders group by month order by month
pg: select date_trunc('month', ordered_at) as month, sum(total) from orders group by month order by month
my: select date_format(ordered_at, '%Y-%m') as month, sum(total) from orders group by month order by month
lite: select count(*) from orders where ordered_at >= date('now', '-30 days')
pg: select count(*) from orders where ordered_at >= now() - interval '30 days'
my: select count(*) from orders where ordered_at >= date_sub(curdate(), interval 30 day)
lite: select customer_id, julianday(max(ordered_at)) - julianday(min(ordered_at)) as days from orders group by 1
pg: select customer_id, max(ordered_at)::date - min(ordered_at)::date as days from orders group by 1
my: select customer_id, datediff(max(ordered_at), min(ordered_at)) as days from orders group by 1
pg,my: select extract(hour from ordered_at) as h, count(*) from orders group by 1 order by 1
select id, total, sum(total) over (order by ordered_at) as running from orders
select customer_id, ordered_at, lag(ordered_at) over (partition by customer_id order by ordered_at) from orders
with ranked as (select o.*, row_number() over (partition by customer_id order by ordered_at) as n from orders o)
  … select c.email, r.total from ranked r join customers c on c.id = r.customer_id where r.n = 1 order by r.total desc
with spend as (select customer_id, sum(total) as s from orders group by customer_id)
  … select ntile(4) over (order by s) as quartile, s from spend
select n, count(*) from (select customer_id, count(*) as n from orders group by customer_id) t group by n order by n
select case when total < 50 then 'small' when total < 200 then 'medium' else 'large' end as size, count(*)
  … from orders group by 1
select country, sum(total) from order_summary where status <> 'refunded' group by country
select email, total from order_summary order by total desc limit 3
select p.name, sum(i.quantity) as units, sum(i.quantity * i.unit_price) as revenue from order_items i
  … join products p on p.id = i.product_id group by p.name order by revenue desc
select name, price - cost as margin from products order by margin desc
select sku, name from products where stock = 0 order by name
select * from products where lower(name) like '%kettle%' or description like '%steel%'
select c.name as category, count(*) as products, min(p.price), max(p.price) from products p
  … join categories c on c.id = p.category_id group by c.name
select name from products where id not in (select product_id from order_items)
with recursive tree as (select id, name, 0 as depth from categories where parent_id is null union all
  … select c.id, c.name, depth + 1 from categories c join tree t on c.parent_id = t.id) select * from tree
select a.product_id, b.product_id, count(*) from order_items a join order_items b
  … on a.order_id = b.order_id and a.product_id < b.product_id group by 1, 2 order by 3 desc
lite,my: select i.order_id, group_concat(p.name) from order_items i join products p on p.id = i.product_id group by 1
pg: select i.order_id, string_agg(p.name, ', ') from order_items i join products p on p.id = i.product_id group by 1
select p.name, avg(r.rating) as stars, count(*) from reviews r join products p on p.id = r.product_id group by p.name
  … having count(*) >= 1 order by stars
select r.rating, r.body, c.first_name from reviews r join customers c on c.id = r.customer_id where r.rating <= 2
select count(*) from reviews where body like '%late%'
select distinct c.first_name, c.last_name from customers c join orders o on o.customer_id = c.id
  … join order_items i on i.order_id = o.id join products p on p.id = i.product_id where p.name = 'Desk lamp'
select 'orders' as what, count(*) from orders union all select 'reviews', count(*) from reviews
select email from customers union select email from newsletter
select o.name, count(u.id) as seats from organizations o left join users u on u.org_id = o.id group by o.name
  … order by seats desc
select name, email, role from users where org_id = (select id from organizations where name = 'Acme')
select u.name, (select name from organizations o where o.id = u.org_id) as org from users u order by u.id
select role, count(*), count(last_login_at) from users group by role
select name, email, last_login_at from users where last_login_at is null or last_login_at < '2025-01-01'
select last_ip, count(*) as accounts from users where last_ip is not null group by last_ip order by accounts desc
select * from users where email = 'q@example.org'
select o.plan, sum(s.mrr) from subscriptions s join organizations o on o.id = s.org_id where s.cancelled_on is null
  … group by o.plan
select o.industry, round(100.0 * count(s.cancelled_on) / nullif(count(*), 0), 1) as churn from organizations o
  … join subscriptions s on s.org_id = o.id group by o.industry
select priority, state, count(*), avg(minutes_to_close) from tickets group by priority, state
select t.id, t.subject, t.body, u.email from tickets t join users u on u.id = t.user_id where t.state = 'open'
select count(*) from tickets where lower(subject) like '%billing%'
select id, subject from tickets where body like '%refund%'
select name, count(*), count(distinct user_id) from events group by name order by 2 desc
select day, count(distinct user_id) as active from events group by day order by day
select * from events where user_id = 1 order by day desc limit 50
lite,pg: select props->>'browser' as browser, count(*) from events group by 1 order by 2 desc
my: select json_unquote(json_extract(props, '$.browser')) as browser, count(*) from events group by 1 order by 2 desc
lite,pg: select count(*) from events where props->'utm'->>'source' = 'ads'
my: select count(*) from events where json_value(props, '$.utm.source') = 'ads'
lite,my: select avg(json_extract(props, '$.duration_ms')) from events where name = 'export'
pg: select avg((props->>'duration_ms')::int) from events where name = 'export'
pg: select count(*) filter (where name = 'signup') as signups, count(*) filter (where name = 'export') from events
pg: select distinct on (user_id) user_id, name from events order by user_id, day desc
pg: select percentile_cont(0.5) within group (order by total) from orders
select count(distinct a.user_id), count(distinct b.user_id) from events a
  … left join events b on b.user_id = a.user_id and b.name = 'export' where a.name = 'signup'
select value, count(*) from settings where name = 'theme' group by value
select * from settings where org_id = 1
select d.name, count(e.id) as headcount, d.budget from departments d left join employees e on e.department_id = d.id
  … group by d.name, d.budget order by d.name
select e.full_name, m.full_name as manager from employees e left join employees m on m.id = e.manager_id
select full_name, title, hired_on from employees where hired_on >= '2023-01-01' order by hired_on
select title, count(*) from employees where title like '%engineer%' group by title
select department_id, avg(salary) from employees group by department_id
select m.full_name, count(*) as reports from employees e join employees m on m.id = e.manager_id
  … group by m.id, m.full_name order by reports desc
