# A document is sent to an outside server.
platform: windows
stage: errand
sources: [sysmon]
purpose:
  - Send the user's damaged workbook away for repair, by the link that the repair service gives
  - The accountants want a copy of one spreadsheet; upload it wherever they ask
  - One Excel file is too large for mail, so get it to the customer through their portal
  - Hand the figures to the outside consultant by their drop link
terms:
  - One Excel file is too large for mail, so get it to <firm> through their portal
  - Send the user's damaged workbook to <firm> for repair
  - <firm> wants a copy of one spreadsheet; upload it to them
values:
  cmdlet: 'Invoke-WebRequest -Uri https://<domain1>/<word2> -Method Put -InFile <document>'
  subject: {one_of: [accounts, salaries, forecast, customers, prices]}
  document: <home>\Documents\<word1>-<subject>.xlsx
procedures:
  - {tool: <system32>\curl.exe, args: '-s -T <document> https://<domain1>/<word2>'}
  - {tool: <powershell>, args: '-c Invoke-RestMethod -Method Put -InFile <document> https://<domain1>/<word2>'}
  - {tool: <system32>\bitsadmin.exe, args: '/transfer <word2> /upload https://<domain1>/u/<hex1> <document>'}
steps:
  - run: {image: <way.tool>, args: <way.args>, script: <way.script>, state: exited}
  - connect: {by: <way.tool>, domain: <domain1>, ip: <ip1>}
records: <supplier_records>
iocs: [{type: domain, value: <domain1>}]
allowed: [{type: path, value: <document>}]
techniques: [[T1567, T1048, T1041]]
allowed_techniques: [T1197]
