package mask

import (
	"hash/maphash"
	"strings"
	"sync"
	"sync/atomic"
)

// topic is what a name says that its value is.
type topic struct {
	noun   string // completes "named like …"
	class  class
	spaced bool // its values hold spaces even where no quotes surround them
}

var (
	aPassword   = &topic{noun: "a password or its hash", class: secret}
	aKey        = &topic{noun: "a key or token", class: secret}
	aHeader     = &topic{noun: "a credential", class: secret, spaced: true}
	aSession    = &topic{noun: "a session's key", class: secret}
	aCode       = &topic{noun: "a one-time code or its seed", class: secret}
	aName       = &topic{noun: "a person's name", class: field, spaced: true}
	aRole       = &topic{noun: "a person", class: field, spaced: true} // sensitive if its value reads as a name
	aLogin      = &topic{noun: "a person's login", class: field}
	anAddress   = &topic{noun: "a postal address", class: field, spaced: true}
	aPlace      = &topic{noun: "a person's location", class: field}
	aBirth      = &topic{noun: "a date or place of birth", class: field, spaced: true}
	anEmail     = &topic{noun: "an email address", class: field}
	aPhone      = &topic{noun: "a phone number", class: field}
	aDevice     = &topic{noun: "a device's address", class: field}
	anIdentity  = &topic{noun: "a government number", class: field}
	aHealthFact = &topic{noun: "health data", class: field, spaced: true}
	anAccount   = &topic{noun: "a bank or card number", class: field}
	anIncome    = &topic{noun: "a person's pay", class: field}
	aTrait      = &topic{noun: "a private trait", class: field, spaced: true}
	aListedName = &topic{noun: "a field that the profile lists", class: field}
	anUnknown   = &topic{noun: "nothing, since its table has no header", class: field}
	aPage       = &topic{noun: "a place in a listing"} // harmless, although it ends like a token
)

// condition says when a term is sensitive.
type condition int

const (
	always       condition = iota
	unlessThing            // unless it is said to belong to a thing, as in contract_address
	onlyOfPerson           // only if it is said to belong to a person, as in customers.name
)

type term struct {
	*topic
	when condition
}

// vocabulary holds words in lower case, in the singular, and with no separators.
type vocabulary struct {
	terms    map[string]term   // the endings that make a name sensitive
	synonyms map[string]string // abbreviations
	// A filler may follow a term and leaves its meaning alone: phone_number, ssn_last4.
	fillers set
	// A modifier may precede a term and does not say whose it is: display_name.
	modifiers set
	// A name that starts with a switch holds a flag or a total: has_password.
	switches set
	people   set
	things   set
	// A property ends a name that only describes a sensitive value: email_verified.
	properties set
	// These nouns end terms of several words, and are listed so that their plurals are known.
	nouns set
	// These columns, which are harmless themselves, show that a table lists people.
	traits set
	// A container may end a table's name without saying what it lists: customer_details.
	containers set
	// A vague word says nothing alone, but may complete a term: passports.number, "API key".
	vague set

	recent [4096]atomic.Pointer[meaning] // by the hash of the name
	seed   maphash.Seed
}

type set map[string]bool

func setOf(words string) set {
	s := set{}
	for word := range strings.FieldsSeq(words) {
		s[word] = true
	}
	return s
}

// known builds the vocabulary on first use, so that other commands start no slower.
var known = sync.OnceValue(func() *vocabulary {
	v := &vocabulary{
		terms: map[string]term{}, synonyms: map[string]string{}, seed: maphash.MakeSeed(),
		fillers: setOf(`number value hash hashed digest enc encrypted ciphertext crypt crypted plain plaintext raw
			text txt str string line old new primary secondary lower lowercase normalized canonical confirmation
			confirm md sha base b hex last four digit home work personal json data blob pem bcrypt masked eur usd
			gbp chf amount annual monthly gross net one two e v list history`),
		modifiers: setOf(`display short legal preferred real primary secondary home work office business cell day
			evening night main alt other current previous old new default sort search normalized the last first
			full alternate`),
		switches: setOf(`is has can should use show hide allow enable disable require requires must need needs force
			max min avg total count`),
		people: setOf(`user customer client person people employee staff member patient student pupil teacher
			contact owner holder cardholder accountholder buyer seller guest passenger driver rider author sender
			recipient payee payer beneficiary applicant candidate subscriber donor voter resident tenant landlord
			spouse mother father parent guardian child children kin dependent doctor physician nurse instructor
			professor faculty manager supervisor salesperson salesman rep actor director player athlete coach pilot
			worker lead attendee participant visitor reviewer committer assignee reporter borrower insured
			policyholder claimant witness volunteer profile billing shipping ship bill emergency personnel
			individual signer traveler traveller kyc friend advisor lawyer officer citizen consumer shopper
			technician contractor singer alumni respondent partner assistant courier chef writer editor architect
			engineer scientist researcher captain journalist musician politician inmate victim suspect relative
			referee mentor intern trainee learner graduate follower requester requestor approver creator commenter
			purchaser renter receiver addressee guarantor cosigner husband wife caregiver therapist dentist clerk
			cashier prospect registrant invitee kunde kunden cliente usuario utilisateur mitarbeiter`),
		things: setOf(`product item category country city state region company organization organisation brand file
			host server service table column schema database repo repository package project app application team
			department store shop warehouse airport station hotel restaurant school university venue branch course
			role group tag event plan memory contract base bind listen virtual return start end load
			fault instruction web url node cluster pod container queue topic job task bucket recipe food ingredient
			commit block content git font domain class method function module metric test image device network type
			status tier segment level campaign channel site office division unit dept employer business bank firm
			club league program programme workspace space theme timezone zone locale language currency county
			district territory area location building room model step stage action feature field index subject
			lesson major degree position title permission rule report document folder avatar photo picture browser
			os carrier provider vendor supplier system tool`),
		nouns: setOf(`code key note condition record answer seed phrase factor plate`),
		properties: setOf(`id ids uuid key fk ref type kind count at on date time timestamp ts since until flag
			status state enabled disabled required verified validated valid invalid confirmed changed updated
			created sent set expires expiry expired expiration ttl timeout lifespan length len size format policy
			method mode version algorithm provider source attempts tries counter limit country city region province
			code prefix domain brand opt optin optout subscribed consent preference preferences notification
			notifications notify frequency template url uri endpoint visibility visible public private hidden
			bounced used strength currency band grade range style language locale setting settings marketing
			promotion name`),
		vague:  setOf(`number value hash line key code id`),
		traits: setOf(`gender sex age hiredate nationality maritalstatus jobtitle`),
		containers: setOf(`info information detail details record records master dim tbl export backup archive
			account accounts csv tsv gz txt jsonl ndjson xml yaml yml entity base data list check checks`),
	}
	for long, shorts := range map[string]string{
		"number": "no nr num nbr", "account": "acct acc ac accnt", "address": "addr adr adresse", "name": "nm",
		"date": "dt", "license": "licence lic", "customer": "cust", "employee": "emp", "user": "usr",
		"password": "pw pwd passwd pswd psw passwort", "phone": "telephone tel ph telefon telefono",
		"student": "stu", "driver": "drivers", "member": "mem", "birth": "born", "organization": "org",
		"national": "nat natl", "insurance": "ins", "security": "sec", "social": "soc", "document": "doc",
		"mobile": "mob", "first": "fst", "patient": "pat",
	} {
		for short := range strings.FieldsSeq(shorts) {
			v.synonyms[short] = long
		}
	}
	v.addSecrets()
	v.addPersonalData()
	return v
})

func (v *vocabulary) add(t *topic, when condition, terms string) {
	for word := range strings.FieldsSeq(terms) {
		v.terms[word] = term{t, when}
	}
}

func (v *vocabulary) addSecrets() {
	v.add(aPassword, always, `password passphrase passcode pass pin pincode passwordsalt securityanswer
		secretanswer requirepass masterauth securitystamp mnemonic seedphrase recoveryphrase authenticationstring
		contrasena motdepasse senha`)
	v.add(aPassword, unlessThing, `salt`)
	v.add(aPassword, onlyOfPerson, `hash`)
	v.add(aKey, always, `secret token apikey accesskey secretkey privatekey privkey signingkey encryptionkey
		masterkey authkey appkey clientkey licensekey activationkey resetkey hmackey sshkey sharedkey accountkey
		secretkeybase securekey secondfactor confirmationkey streamkey webhookkey keyhash secretid credential creds
		jwt bearer psk connectionstring rememberdigest resetdigest activationdigest`)
	v.add(aHeader, always, `authorization cookie`)
	v.add(aSession, always, `sessionid sessionkey sessid phpsessid jsessionid`)
	v.add(aCode, always, `otp totp hotp otpcode totpcode otpseed totpseed otpkey totpkey mfacode mfaseed mfakey
		faseed facode twofactorcode twofactorseed backupcode recoverycode recoverykey verificationcode resetcode
		authcode activationcode onetimecode securitycode cvv cvc`)
	v.add(aPage, always, `pagetoken nexttoken continuationtoken paginationtoken pagingtoken synctoken cursor
		nextpage nextmarker skiptoken deltatoken scrollid cursortoken`)
}

func (v *vocabulary) addPersonalData() {
	v.add(aName, always, `firstname lastname middlename givenname familyname surname forename maidenname fname
		lname mname namefirst namelast namegiven namefamily middleinitial birthname nameoncard cardholder
		accountholder nextofkin emergencycontact contactperson vorname nachname prenom apellido cognome achternaam
		voornaam patronymic`)
	v.add(aName, unlessThing, `fullname realname`)
	v.add(aName, onlyOfPerson, `name nickname alias ename initial nom nombre nome`)
	v.add(aLogin, unlessThing, `username`)
	v.add(aLogin, onlyOfPerson,
		`login nicename screenname handle linkedin linkedinurl twitter facebook instagram skype`)
	v.add(anAddress, unlessThing, `address street streetname housenumber strasse anschrift direccion pobox`)
	v.add(anAddress, onlyOfPerson, `zip zipcode postcode postalcode postal plz apartment`)
	v.add(aPlace, onlyOfPerson, `latitude longitude lat lon lng coordinate geolocation gps`)
	v.add(aBirth, always, `dob birth birthdate birthday bday bdate birthplace birthyear birthon birthat dateofbirth
		geburtsdatum datenaissance datedenaissance fechanacimiento fechadenacimiento`)
	v.add(anEmail, always, `email emailaddress mailaddress`)
	v.add(anEmail, onlyOfPerson, `mail`)
	v.add(aPhone, always, `phone mobile cellphone cellnumber contactnumber fax msisdn whatsapp`)
	v.add(aPhone, onlyOfPerson, `cell`)
	v.add(aDevice, always, `ip ipv ipaddress macaddress imei imsi`)
	v.add(anIdentity, always, `ssn socialsecurity nationalid nationalidentity nationalinsurance nationalnumber nino
		ninumber taxid taxnumber taxpayerid taxfilenumber taxidentification itin passport passportid driverlicense
		drivinglicense licensenumber dlnumber idcard identitycard identitynumber governmentid govid voterid aadhaar
		aadhar cpf bsn nif dni curp pesel nric personnummer codicefiscale fiscalcode socialinsurance licenseplate
		platenumber visanumber ssnid personalid personalnumber personalcode nationalcode steuerid steuernummer
		sozialversicherungsnummer ppsn tfn cnic`)
	v.add(anIdentity, onlyOfPerson,
		`sin tin nin ss ein vat taxvat vatid taxcode idnumber identification identificationid
		documentnumber license permitnumber plate`)
	v.add(aHealthFact, always, `mrn medicalrecord nhsnumber healthcard healthid healthnumber healthinsurance
		insurancenumber insuranceid policynumber medicare medicareid medicaid medicaidid diagnosis diagnoses
		diagnosiscode allergy medicalhistory medicalcondition medicalnote icd icdcode clinicalnote medication
		prescription mentalhealth hivstatus bloodtype bloodgroup disability`)
	v.add(anAccount, always, `iban bban accountnumber bankaccount routingnumber sortcode card cardnumber creditcard
		kontonummer clabe bsb ccnumber cclast pan cardexpiry`)
	v.add(anIncome, unlessThing, `salary creditscore`)
	v.add(anIncome, onlyOfPerson, `income wage`)
	v.add(aTrait, onlyOfPerson, `race`)
	v.add(aTrait, always, `sexualorientation religion ethnicity ethnicgroup ethnicorigin criminalrecord`)
}
