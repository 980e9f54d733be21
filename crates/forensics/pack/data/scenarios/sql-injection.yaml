# A stranger's injected queries succeed. In the twin the site's own scanner sends them and is
# refused.
platform: linux
sources: [web, pcap]
values:
  malicious: {from: <ip1>, agent: <browser>, status: 200, reply: '<user*>:<hex*> <user*>:<hex*>'}
  benign: {from: <scanner_ip>, agent: VulnScanner/10.4, status: 403, reply: Forbidden}
procedures:
  - {uri: '/product.php?id=<number*>+UNION+SELECT+login,hash+FROM+customers--'}
  - {uri: '/search.php?q=%27+UNION+SELECT+table_name,2+FROM+information_schema.tables+LIMIT+<number*>--'}
  - {uri: '/orders.php?sort=<number*>%20UNION%20ALL%20SELECT%20email,hash%20FROM%20staff'}
steps:
  - request: {ip: <from>, uri: /, agent: <agent>, status: 200, reply: Welcome}
  - repeat: {times: 5, steps: [{request: {ip: <from>, uri: <uri>, agent: <agent>, status: <status>, reply: <reply>}}]}
iocs: [{type: ip, value: <ip1>}]
techniques: [T1190]
allowed_techniques: [T1213, T1595]
